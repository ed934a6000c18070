"""Where the cutter writes."""

import errno
import os

from debgen.formats.region import Region

_NO_KERNEL_COPY = (errno.EXDEV, errno.EINVAL, errno.ENOSYS, errno.EOPNOTSUPP, errno.EPERM)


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
        try:
            while region.size and isinstance(region.source, int):
                done = os.copy_file_range(
                    region.source, self._descriptor, region.size, region.start, offset
                )
                if not done:
                    break
                region, offset = region.rest(done), offset + done
        except OSError as error:
            if error.errno not in _NO_KERNEL_COPY:
                raise
        for chunk in region.chunks():
            self.write(offset, chunk)
            offset += len(chunk)

    def finish(self, size: int) -> Region | None:
        """Set the length, and give what was written for reading back."""
        if self._descriptor is None:
            return None
        os.ftruncate(self._descriptor, size)
        return Region(self._descriptor, 0, size)
