// The C library's and libdrm's functions, as far as they touch a GPU's device nodes.
#include <fcntl.h>
#include <linux/kfd_ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdarg>
#include <cstring>
#include <string_view>

#include "driver.h"

// An open device is a memfd, whose name tells it from other files.
static int open_device()
{
    return memfd_create("pretend-gpu", MFD_CLOEXEC);
}

static bool is_device(int descriptor)
{
    char link[40], target[40] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    return descriptor >= 0 && readlink(link, target, sizeof target - 1) > 0 &&
           std::string_view(target).starts_with("/memfd:pretend-gpu");
}

extern "C" {

int open(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    int mode = va_arg(rest, int);
    va_end(rest);
    std::string_view name = path;
    if (name == "/dev/kfd" || name.starts_with("/dev/dri/renderD"))
        return open_device();
    return openat(AT_FDCWD, path, flags, mode);
}

int ioctl(int descriptor, unsigned long request, ...) noexcept
{
    va_list rest;
    va_start(rest, request);
    void *arguments = va_arg(rest, void *);
    va_end(rest);
    if (_IOC_TYPE(request) == AMDKFD_IOCTL_BASE && is_device(descriptor))
        return kfd_ioctl(request, arguments);
    return syscall(SYS_ioctl, descriptor, request, arguments);
}

void *mmap(void *address, size_t size, int protection, int flags, int descriptor,
           off_t offset) noexcept
{
    // A GPU's memory is mapped at this address from the time that it was allocated.
    if ((flags & MAP_FIXED) && is_device(descriptor))
        return address;
    return reinterpret_cast<void *>(
        syscall(SYS_mmap, address, size, protection, flags, descriptor, offset));
}

int open64(const char *, int, ...) __attribute__((alias("open")));
void *mmap64(void *, size_t, int, int, int, off64_t) noexcept __attribute__((alias("mmap")));

// libdrm. The handle of a device is a descriptor.

int drmOpenRender(int)
{
    return open_device();
}

int amdgpu_device_initialize(int descriptor, uint32_t *, uint32_t *, intptr_t *device)
{
    *device = dup(descriptor);
    return 0;
}

int amdgpu_device_deinitialize(intptr_t device)
{
    return close(device);
}

int amdgpu_device_get_fd(intptr_t device)
{
    return device;
}

const char *amdgpu_get_marketing_name(intptr_t)
{
    return "Emulated GPU";
}

int amdgpu_query_gpu_info(intptr_t, void *info)
{
    constexpr size_t FIELDS_THAT_ROCR_READS = 128;
    memset(info, 0, FIELDS_THAT_ROCR_READS);
    return 0;
}
}
