"""Where the cutter writes."""

import os

from debgen.formats.region import Region


class Sink:
    """A new file. What is not written is zero. With no file, nothing is kept."""

    def __init__(self, descriptor: int | None) -> None:
        self._descriptor = descriptor

    def write(self, offset: int, data: bytes) -> None:
        view = memoryview(data)
        while view and self._descriptor is not None:
            done = os.pwrite(self._descriptor, view, offset)
            view, offset = view[done:], offset + done

    def copy(self, offset: int, region: Region) -> None:
        if self._descriptor is None:
            return
        for chunk in region.chunks():
            self.write(offset, chunk)
            offset += len(chunk)

    def finish(self, size: int) -> Region | None:
        """Set the length, and give what was written for reading back."""
        if self._descriptor is None:
            return None
        os.ftruncate(self._descriptor, size)
        return Region(self._descriptor, 0, size)
