"""Image files in, feature rows out, with fetching and decoding overlapped with inference."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from functools import cached_property
from itertools import chain, islice
from threading import Semaphore

import torch
from PIL import Image
from torch import Tensor, nn

from scen.devices import available_cores, has_bfloat16
from scen.errors import ScenError, StorageUnavailableError
from scen.features.compiled import Compiled, compiled_if_faithful
from scen.features.eager import Eager
from scen.features.extractor import Extractor
from scen.features.pixels import Decoded, to_pixels
from scen.read_ahead import read_ahead

ImageSource = Callable[[], bytes] | Image.Image

MANY = 200  # From this many images, compiling a backbone is worth its few seconds.
_FETCHERS = 16  # Threads beyond the decoders, which wait for storage.


class Network:
    """Runs any module that turns pixels [B, S, S, 3] into features [B, F].

    The module is left as it is. A quicker copy is made for the first image, so set its weights before that.
    """

    def __init__(self, extractor: Extractor, backbone: nn.Module, device: torch.device) -> None:
        self.backbone = backbone
        self._extractor = extractor
        self._device = device
        # The field's crop is for features that match the field's own, which leaves no room for rounding.
        self._bfloat16 = has_bfloat16(device) and not extractor.crop

    def embed(
        self,
        images: Iterable[tuple[str, ImageSource]],
        on_unreadable: Callable[[str, str], object] | None = None,
    ) -> Iterator[tuple[list[str], Tensor]]:
        """Batches of names and features [B, F], in order.

        `on_unreadable` is called, on the caller's thread, with the name of each image that cannot be fetched
        or decoded, and the reason. Without it, they raise after the last batch. Storage that is down raises.
        """
        problems: list[str] = []
        report = on_unreadable or (lambda name, reason: problems.append(f"{name}: {reason}"))
        with closing(self._decode(images, report)) as decoded:
            if first := list(islice(decoded, MANY)):
                runtime = (len(first) == MANY and self._compiled) or self._eager
                yield from runtime.batches(chain(first, decoded))
        if problems:
            raise ScenError("\n  ".join([f"Cannot read {len(problems)} of the images:", *sorted(problems)]))

    @cached_property
    def _compiled(self) -> Compiled | None:
        if self._device.type != "cpu":
            return None
        return compiled_if_faithful(self.backbone, self._extractor.size, bfloat16=self._bfloat16)

    @cached_property
    def _eager(self) -> Eager:
        # On a processor it mostly has a few images, which would not repay converting and checking weights.
        bfloat16 = self._bfloat16 and self._device.type != "cpu"
        return Eager(self.backbone, self._extractor.size, self._device, bfloat16=bfloat16)

    def _decode(
        self, images: Iterable[tuple[str, ImageSource]], report: Callable[[str, str], object]
    ) -> Generator[Decoded]:
        cores = available_cores()
        decoders = Semaphore(cores)

        def read(image: tuple[str, ImageSource]) -> Decoded | tuple[str, str]:
            name, source = image
            try:
                fetched = source if isinstance(source, Image.Image) else source()
                with decoders:
                    return Decoded(name, to_pixels(fetched, self._extractor))
            except StorageUnavailableError:
                raise
            except (ScenError, OSError) as error:
                return name, str(error)

        threads = cores + _FETCHERS
        ahead = 2 * threads if self._device.type == "cpu" else 512
        with closing(read_ahead(read, images, threads, ahead)) as results:
            for result in results:
                if isinstance(result, Decoded):
                    yield result
                else:
                    report(*result)
