"""What a cut file asks of the loader, and which of the loader's short cuts are safe for it."""

import re
from collections.abc import Collection

from debgen.base.errors import UserError
from debgen.formats import elf
from debgen.formats.elf import Elf
from debgen.gpus.archmap import Library
from debgen.packs.cut import imports
from debgen.packs.cut.imports import Redirection

LOADER_SONAME = "libamdgpu-packs.so.1"
LOADER_VERSION = "0.3.0"  # the first that reads the format which the cutter writes

# These are in loader/hip.h too, and in debian/libamdgpu-packs1.symbols.
_REGISTRATION = """
    __hipRegisterFatBinary __hipUnregisterFatBinary __hipRegisterFunction __hipRegisterVar
    __hipRegisterManagedVar __hipRegisterSurface __hipRegisterTexture
"""
_WATCHED = """
    hipLaunchKernel hipLaunchKernel_spt hipExtLaunchKernel hipLaunchKernelExC hipLaunchByPtr
    hipLaunchCooperativeKernel hipLaunchCooperativeKernel_spt
    hipLaunchCooperativeKernelMultiDevice hipExtLaunchMultiKernelMultiDevice
    hipGraphAddKernelNode hipGraphKernelNodeSetParams hipGraphExecKernelNodeSetParams
    hipGraphAddNode hipGraphNodeSetParams hipGraphExecNodeSetParams
    hipMemcpyToSymbol hipMemcpyToSymbol_spt hipMemcpyToSymbolAsync hipMemcpyToSymbolAsync_spt
    hipMemcpyFromSymbol hipMemcpyFromSymbol_spt
    hipMemcpyFromSymbolAsync hipMemcpyFromSymbolAsync_spt
    hipGraphAddMemcpyNodeToSymbol hipGraphAddMemcpyNodeFromSymbol
    hipGraphMemcpyNodeSetParamsToSymbol hipGraphMemcpyNodeSetParamsFromSymbol
    hipGraphExecMemcpyNodeSetParamsToSymbol hipGraphExecMemcpyNodeSetParamsFromSymbol
    hipFuncGetAttributes hipFuncSetAttribute hipFuncSetCacheConfig hipFuncSetSharedMemConfig
    hipGetFuncBySymbol hipKernelNameRefByPtr hipGetSymbolAddress hipGetSymbolSize
    hipGetTextureReference hipBindTexture hipBindTexture2D
    hipBindTextureToArray hipBindTextureToMipmappedArray
    hipOccupancyMaxActiveBlocksPerMultiprocessor
    hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags
    hipOccupancyMaxPotentialBlockSize hipOccupancyAvailableDynamicSMemPerBlock
"""
_OTHERS = """
    hipGetProcAddress hipGetDriverEntryPoint hipGetDriverEntryPoint_spt
    hipGetDeviceProperties hipGetDevicePropertiesR0000 hipGetDevicePropertiesR0600
"""
WATCHED = tuple(_WATCHED.split())
REDIRECTION = Redirection(
    LOADER_SONAME,
    {
        name: f"amdgpu_packs_{name.lstrip('_')}"
        for name in (_REGISTRATION + _WATCHED + _OTHERS).split()
    },
    required="__hipRegisterFatBinary",
)
# With two HIP runtimes in a process, the loader must see which one the file's imports lead to, but
# those may be bound only at their first call. GCC's start-up code has this weak import, which is
# bound at once and never called. Renamed, it shows the way: see loader/linker.c.
WITNESS = {"_ITM_deregisterTMCloneTable": "hipGetErrorName"}

# A function of a later HIP that is named like this may take a kernel's address.
_MAY_TAKE_A_KERNEL = re.compile(
    r"_*hip[A-Z].*(Launch|Kernel|Func|Symbol|Occupancy|ProcAddress|EntryPoint)"
    r"|hip(Launch|Kernel|Func|Occupancy)|__hipRegister"
)
# These take a graph, a host function, or a kernel that came from a module or a watched call.
_TAKES_NONE = re.compile(
    r"hip(Ext|Hcc)?Module|hipLibrary|hipDrv|hipGraphLaunch|hipLaunchHostFunc|hipFuncGetAttribute$"
    r"|hipKernel(NameRef|GetName|GetLibrary)$|hipGraphKernelNode(Get|SetAttribute|Copy)"
)
_COMPILERS = ("hiprtc", "amd_comgr_")
# rocPRIM's host code remembers the ISA's name, and picks block sizes by it.
_REMEMBERS_THE_ISA = re.compile(r"rocprim.*(get_device_arch|host_target_arch)")
_STT_OBJECT, _STB_WEAK = 1, 2


def unwatched(names: Collection[str]) -> list[str]:
    """Those of these functions that may take a kernel, and that do not go through the loader."""
    suspects = [name for name in names if _MAY_TAKE_A_KERNEL.match(name)]
    return [n for n in suspects if n not in REDIRECTION.names and not _TAKES_NONE.match(n)]


def check_imports(file: Elf) -> None:
    """A weak import asks whether HIP has a function. The loader's would always say yes."""
    for _, name, symbol in file.imports():
        if symbol.info >> 4 == _STB_WEAK and name in REDIRECTION.names:
            raise UserError(f"it imports {name} weakly")


def allowances(
    file: Elf, listed: Library, on_demand: bool | None, near_gpus: bool | None
) -> tuple[Library, list[str]]:
    """The short cuts that this file gets, and a notice for each that is refused as unsafe.

    `on_demand` and `near_gpus` are the maintainer's settings. Where they are None, the map decides.
    """
    on_demand = listed.on_demand if on_demand is None else on_demand
    near_gpus = listed.near_gpus if near_gpus is None else near_gpus
    notices = []
    if on_demand and (reason := _against_on_demand(file)):
        on_demand = False
        notices.append(f"is unpacked when it is loaded, not on demand: {reason}")
    if near_gpus and (reason := _against_near_gpus(file)):
        near_gpus = False
        notices.append(f"does not serve near GPUs: {reason}")
    return Library(on_demand, listed.private_kernels, near_gpus), notices


def _against_on_demand(file: Elf) -> str | None:
    """Why the loader would not see every use of this file's kernels."""
    if names := unwatched(imports.imported(file).values()):
        return f"it calls {names[0]}, which the loader does not watch"
    return None


def _against_near_gpus(file: Elf) -> str | None:
    """Why this file must not be told a neighbour's name for the GPU."""
    if any(name.startswith(_COMPILERS) for name in imports.imported(file).values()):
        return "it compiles kernels at run time"
    if any(_REMEMBERS_THE_ISA.search(name) for name in file.exports()):
        return "it shares rocPRIM's record of the GPU with other files; use -fvisibility=hidden"
    return None


def exported_objects(file: Elf) -> tuple[int, ...]:
    """The addresses of the objects that other files can name. A kernel's handle is one."""
    table = file.first(elf.SHT_DYNSYM)
    symbols = file.symbols(table) if table else ()
    return tuple(sorted({s.value for s in symbols if s.section and s.info & 0xF == _STT_OBJECT}))
