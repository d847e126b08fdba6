"""A backbone's weights in the store, with the preprocessing that goes with them."""

import hashlib
import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, NamedTuple

from scen.config import FeatureConfig
from scen.errors import DamagedFileError, ScenError
from scen.records import Record, digest
from scen.source_code import code_id
from scen.store.location import is_remote
from scen.store.store import Manifest, Store, cache_folder, sha256

logger = logging.getLogger(__name__)


class Named(NamedTuple):
    repository: str
    size: int
    small_size: int | None = None  # For photos of at most SMALL_PHOTO pixels.


SMALL_PHOTO = 112
NAMED = {
    "resnet18": Named("timm/resnet18.tv_in1k", 160),
    "resnet50": Named("timm/resnet50.a1_in1k", 160),
    "dinov2": Named("timm/vit_small_patch14_dinov2.lvd142m", 224),
    "siglip": Named("google/siglip-base-patch16-224", 224, small_size=160),
}
_REQUIRED = ("config.json", "model.safetensors")
_FILES = (*_REQUIRED, "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "spiece.model")


class Weights(Manifest):
    library: Literal["timm", "siglip"]
    size: int  # The side of the images that it was trained on.
    files: dict[str, str]  # From file name to store key.


class Extractor(Record):
    """Everything that decides an image's features. It must have a field for each of the config's."""

    weights: Weights
    size: int
    crop: bool
    layers: Literal["last", "all"]
    version: str | int  # The id of the code that extracts. Format 1 has a number.

    @property
    def key(self) -> str:
        # A field that a stored extractor lacks is left out, so that its run still finds its features.
        return digest(self.weights.files, *self.model_dump(exclude={"weights"}, exclude_unset=True).values())

    @property
    def has_text(self) -> bool:
        return self.weights.library == "siglip"


def needs_photo_side(config: FeatureConfig) -> bool:
    """Whether the input's size follows that of the photos."""
    return not config.size and config.backbone in NAMED and bool(NAMED[config.backbone].small_size)


def prepare_extractor(config: FeatureConfig, store: Store, photo_side: int | None = None) -> Extractor:
    """Copy the backbone into the store, once, so that workers need no hub.

    `photo_side` is the dataset's `typical_side`.
    """
    named = NAMED.get(config.backbone)
    if is_folder(config.backbone):
        weights = _store_folder(Path(config.backbone).expanduser(), store)
    else:
        weights = _store_download(named.repository if named else config.backbone, store)
    small_size = named.small_size if named and photo_side and photo_side <= SMALL_PHOTO else None
    size = config.size or small_size or (named or weights).size
    options = config.model_dump(exclude={"backbone"}) | {"size": size}
    return Extractor(weights=weights, version=_code_id(), **options)


def _code_id() -> str:
    return code_id("scen.features.cache", "scen.features.text", skip=(__name__, "scen.datasets"))


def _store_download(name: str, store: Store) -> Weights:
    key = f"backbones/{digest(name)}.json"
    weights = store.read_if_sound(key, Weights)
    if weights and all(map(store.location.stat, weights.files.values())):
        return weights
    store.write(key, weights := _store_folder(_download(name), store))
    return weights


def is_folder(backbone: str) -> bool:
    return backbone not in NAMED and (backbone.startswith((".", "/", "~")) or Path(backbone).is_dir())


@contextmanager
def unpacked(weights: Weights, store: Store) -> Iterator[Path]:
    """A weights folder, to read only. Its files are verified, and are links if they are on this machine."""
    with TemporaryDirectory(prefix="scen-backbone-", ignore_cleanup_errors=True) as folder:
        for name, key in weights.files.items():
            _link(store, key, Path(folder, Path(name).name))
        yield Path(folder)


def _link(store: Store, key: str, link: Path) -> None:
    local = cache_folder() / "files" / Path(key).stem if is_remote(store.uri) else Path(store.uri, key)
    if has_checksum(local, key):
        link.symlink_to(local.resolve())
        return
    try:
        link.write_bytes(store.get(key))
    except DamagedFileError:
        store.location.delete(key)  # So that it is copied again.
        raise


def has_checksum(path: Path, key: str) -> bool:
    """Whether this is the file that the store's key names. It is never all in memory."""
    with suppress(OSError), path.open("rb") as file:
        checksum = hashlib.sha256()
        while part := file.read(2**24):  # Large, as a thread waits for the interpreter between any two.
            checksum.update(part)
        return checksum.hexdigest() == Path(key).stem
    return False


def _download(name: str) -> Path:
    from huggingface_hub import snapshot_download

    repository = name if "/" in name else _timm_repository(name)
    logger.info("Fetching the weights of %s", repository)
    try:
        return Path(snapshot_download(repository, allow_patterns=list(_FILES)))
    except Exception as error:  # The hub's errors have no common base: HTTP, validation and disk.
        raise ScenError(
            f"Cannot download {repository} from huggingface.co ({type(error).__name__}). Check the name and "
            "the network, or give --backbone a folder with its config.json and model.safetensors."
        ) from None


def _timm_repository(name: str) -> str:
    from timm.models import get_pretrained_cfg

    try:
        config = get_pretrained_cfg(name)
    except RuntimeError:
        config = None
    if not config or not config.hf_hub_id:
        raise ScenError(
            f"There is no backbone '{name}'. Give {', '.join(NAMED)}, a pretrained timm model, or a folder."
        )
    return str(config.hf_hub_id)


def check_folder(folder: Path) -> None:
    for name in _REQUIRED:
        if not (folder / name).is_file():
            raise ScenError(f"{folder} has no {name}. A weights folder holds {' and '.join(_REQUIRED)}.")


def _store_folder(folder: Path, store: Store) -> Weights:
    check_folder(folder)
    library, size = _identify(folder / "config.json")
    files = {}
    for path in (folder / name for name in _FILES if (folder / name).is_file()):
        data = path.read_bytes()
        files[path.name] = f"backbones/files/{sha256(data)}{path.suffix}"
        if not store.location.stat(files[path.name]):
            store.put("backbones/files", data, path.suffix)
    return Weights(library=library, size=size, files=files)


def _identify(path: Path) -> tuple[Literal["timm", "siglip"], int]:
    try:
        config = json.loads(path.read_bytes())
        if config.get("model_type") != "siglip":
            return "timm", config["pretrained_cfg"]["input_size"][-1]
    except ValueError, KeyError, AttributeError:
        raise ScenError(f"{path} describes neither a timm model nor SigLIP. Choose one of those.") from None
    return "siglip", config["vision_config"].get("image_size", 224)
