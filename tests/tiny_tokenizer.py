from string import ascii_lowercase


def add_tokenizer(folder):
    """To an untrained SigLIP's folder, so that it embeds text. Each letter is a token."""
    from tokenizers import Tokenizer, models
    from transformers import PreTrainedTokenizerFast

    letters = {letter: number for number, letter in enumerate(f"_?{ascii_lowercase}")}
    tokenizer = Tokenizer(models.BPE(letters, [], unk_token="?"))
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="_").save_pretrained(folder)
