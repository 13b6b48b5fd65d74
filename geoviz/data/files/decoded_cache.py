"""The images that were decoded last, since a report asks for the same few again and again."""

import threading
from collections import OrderedDict

import numpy as np
from numpy.typing import NDArray

from geoviz.data.files.decoder import Decoder
from geoviz.data.files.listing import File

_MOST_BYTES = 128 * 2**20
_BYTES_PER_ENTRY = 500  # besides its pixels


class DecodedCache:
    def __init__(self) -> None:
        self._pixels: OrderedDict[tuple[str, Decoder], NDArray[np.uint8]] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def decode(self, file: File, decoder: Decoder) -> NDArray[np.uint8]:
        key = (file.version, decoder)
        with self._lock:
            if key in self._pixels:
                self._pixels.move_to_end(key)
                return self._pixels[key]
        pixels = decoder(file)
        with self._lock:
            if file.version and key not in self._pixels:
                self._pixels[key] = pixels
                self._bytes += pixels.nbytes + _BYTES_PER_ENTRY
            while self._bytes > _MOST_BYTES:
                self._bytes -= self._pixels.popitem(last=False)[1].nbytes + _BYTES_PER_ENTRY
        return pixels


RECENT = DecodedCache()
