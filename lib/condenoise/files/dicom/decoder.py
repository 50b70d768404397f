"""A decoder plugin for pydicom, which adds the transfer syntaxes that imagecodecs has and Pillow lacks."""

from functools import cache
from typing import Any

import imagecodecs

DECODER_NAMES = {  # the function of imagecodecs, by the UID of the transfer syntax
    "1.2.840.10008.1.2.4.51": "jpeg8_decode",  # JPEG of 12 bits
    "1.2.840.10008.1.2.4.57": "jpeg8_decode",  # lossless JPEG
    "1.2.840.10008.1.2.4.70": "jpeg8_decode",
    "1.2.840.10008.1.2.4.80": "jpegls_decode",
    "1.2.840.10008.1.2.4.81": "jpegls_decode",
    "1.2.840.10008.1.2.4.201": "jpeg2k_decode",  # High-Throughput JPEG 2000
    "1.2.840.10008.1.2.4.202": "jpeg2k_decode",
    "1.2.840.10008.1.2.4.203": "jpeg2k_decode",
}
DECODER_DEPENDENCIES = dict.fromkeys(DECODER_NAMES, ("imagecodecs",))  # pydicom requires this name and is_available


def is_available(uid: str) -> bool:
    """Whether this plugin decodes the transfer syntax `uid`. pydicom requires a function of this name."""
    return uid in DECODER_NAMES


@cache
def register_plugin() -> None:
    """Add this module to pydicom's decoders, after any others that are installed."""
    from pydicom.pixels import get_decoder

    for uid in DECODER_NAMES:
        get_decoder(uid).add_plugin("condenoise", (__name__, decode_frame.__name__))


def decode_frame(data: bytes, runner: Any) -> bytes:
    """Return the little-endian, interleaved samples of one frame. `runner` is pydicom's `DecodeRunner`."""
    decoder_name = DECODER_NAMES[runner.transfer_syntax]
    options = {}
    if runner.samples_per_pixel > 1:
        runner.set_option("planar_configuration", 0)
        if decoder_name == "jpeg8_decode":  # pydicom converts YCbCr itself
            options = {"colorspace": "RGB", "outcolorspace": "RGB"}
    frame = getattr(imagecodecs, decoder_name)(data, **options)
    if frame.ndim == 3 and frame.shape[-1] != runner.samples_per_pixel:  # JPEG-LS without interleaving
        frame = frame.transpose(1, 2, 0)
    return frame.astype(f"<u{runner.bits_allocated // 8}").tobytes()
