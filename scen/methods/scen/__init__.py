"""The Siamese Contrastive Embedding Network. D is the prototypes' width."""
