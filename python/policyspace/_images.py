"""Hands images to the engine one at a time, decodes them, and cuts them into regions."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_MOST_CHANNELS = 4
_THUMBNAIL_SIDE = 192


def to_numpy(values: Any) -> Array:
    """A tensor may lie on any device, and in a type that numpy lacks."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.float() if "bfloat" in str(values.dtype) else values
    return np.asarray(values)


def is_picture(cell: Any) -> bool:
    """Whether it is a Pillow image, or an image file as HuggingFace keeps one."""
    return hasattr(cell, "getbands") or isinstance(cell, Mapping) and "bytes" in cell


@dataclass
class Frames:
    """Images that stay where the caller holds them."""

    images: Any
    shape: Sequence[int]

    def read(self, row: int) -> tuple[bytes | Array, str, Sequence[int]]:
        image = self.images[row]
        if isinstance(image, bytes | Mapping):
            return image if isinstance(image, bytes) else image["bytes"] or b"", "", []
        array = to_numpy(image)
        array = np.array(array.tolist()) if array.dtype == object else array
        return array.ravel().view(np.uint8), array.dtype.str, array.shape


def unpacked(name: str, data: bytearray, lengths: Sequence[int], dtype: str, axes: Sequence[int]) -> Array:
    """Build a batch from images that lie end to end. With under two axes, each is an encoded file."""
    if len(axes) > 1:
        array = np.frombuffer(data, dtype).reshape(-1, *axes)
        return array.astype(array.dtype.newbyteorder("="), copy=False)
    files = (data[start:end] for start, end in pairwise([0, *accumulate(lengths)]))
    return stacked(name, [_decoded(name, file, is_padded=bool(axes)) for file in files])


def _decoded(name: str, data: bytearray, is_padded: bool) -> Array:
    try:
        from PIL import Image
    except ImportError as error:
        raise ImportError(f"{name} holds encoded images, which need Pillow: pip install pillow") from error
    try:
        array = np.asarray(Image.open(io.BytesIO(data)))
    except OSError as error:
        raise ValueError(
            f"{name} holds something that is no image. If the policy is not given it, exclude it"
        ) from error
    # ALOHA pads its files to one length, and has OpenCV write them with red and blue exchanged.
    return array[..., ::-1] if is_padded and array.ndim == 3 else array


def stacked(name: str, images: Sequence[Array]) -> Array:
    if odd := {image.shape for image in images} - {images[0].shape}:
        raise ValueError(f"the rows of {name} differ in shape: {images[0].shape} and {odd.pop()}")
    return np.stack(images)


def _has_channels_last(image: Array) -> bool:
    return image.ndim > 2 and image.shape[-1] <= _MOST_CHANNELS or image.ndim == 3 and image.shape[-1] < image.shape[0]


def region(image: Array, top: float, left: float, size: float) -> tuple[Any, ...]:
    """Return the index of a rectangle that is given in shares of the height and the width."""
    channels = (slice(None),) if _has_channels_last(image) else ()
    height, width = image.shape[-2 - len(channels) :][:2]
    down, across = (
        slice(round(start * side), round((start + size) * side)) for start, side in ((top, height), (left, width))
    )
    return (..., down, across, *channels)


def thumbnail(image: Array) -> Array:
    """Return a small picture as height × width × RGB bytes. Of a stack of frames it shows the last."""
    if not _has_channels_last(image):
        image = np.moveaxis(image, -3, -1) if image.ndim > 2 else image[..., None]
    image = image.reshape(-1, *image.shape[-3:])[-1]
    every = -(-max(image.shape[:2]) // _THUMBNAIL_SIDE)
    image = np.asarray(image[::every, ::every][..., [0, 1, 2] if image.shape[-1] == 3 else [-1, -1, -1]])
    if image.dtype == np.uint8:
        return image
    values = np.nan_to_num(image.astype(np.float64), posinf=0.0, neginf=0.0)
    scaled: Array = 255 * (values - values.min()) / (np.ptp(values) or 1.0)
    return scaled.astype(np.uint8)
