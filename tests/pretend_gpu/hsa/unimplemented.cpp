// What HIP imports and no test needs. A call is logged, which fails the test.
// HSA's headers stay out of this file, so that these need not have their real types.

void log_line(const char *format, ...);

constexpr int HSA_STATUS_ERROR = 0x1000;

#define UNIMPLEMENTED(name) \
    extern "C" int name() \
    { \
        log_line("unimplemented " #name); \
        return HSA_STATUS_ERROR; \
    }

UNIMPLEMENTED(hsa_amd_ais_file_read)
UNIMPLEMENTED(hsa_amd_ais_file_write)
UNIMPLEMENTED(hsa_amd_image_create)
UNIMPLEMENTED(hsa_amd_interop_map_buffer)
UNIMPLEMENTED(hsa_amd_interop_unmap_buffer)
UNIMPLEMENTED(hsa_amd_ipc_memory_attach)
UNIMPLEMENTED(hsa_amd_ipc_memory_create)
UNIMPLEMENTED(hsa_amd_ipc_memory_detach)
UNIMPLEMENTED(hsa_amd_memory_async_copy_rect)
UNIMPLEMENTED(hsa_amd_portable_export_dmabuf)
UNIMPLEMENTED(hsa_amd_svm_attributes_get)
UNIMPLEMENTED(hsa_amd_svm_attributes_set)
UNIMPLEMENTED(hsa_amd_svm_prefetch_async)
UNIMPLEMENTED(hsa_amd_vmem_address_free)
UNIMPLEMENTED(hsa_amd_vmem_address_reserve)
UNIMPLEMENTED(hsa_amd_vmem_address_reserve_align)
UNIMPLEMENTED(hsa_amd_vmem_export_shareable_handle)
UNIMPLEMENTED(hsa_amd_vmem_get_access)
UNIMPLEMENTED(hsa_amd_vmem_handle_create)
UNIMPLEMENTED(hsa_amd_vmem_handle_release)
UNIMPLEMENTED(hsa_amd_vmem_import_shareable_handle)
UNIMPLEMENTED(hsa_amd_vmem_map)
UNIMPLEMENTED(hsa_amd_vmem_retain_alloc_handle)
UNIMPLEMENTED(hsa_amd_vmem_set_access)
UNIMPLEMENTED(hsa_amd_vmem_unmap)
UNIMPLEMENTED(hsa_ext_image_create)
UNIMPLEMENTED(hsa_ext_image_create_with_layout)
UNIMPLEMENTED(hsa_ext_image_data_get_info)
UNIMPLEMENTED(hsa_ext_image_destroy)
UNIMPLEMENTED(hsa_ext_image_export)
UNIMPLEMENTED(hsa_ext_image_import)
UNIMPLEMENTED(hsa_ext_sampler_create)
UNIMPLEMENTED(hsa_ext_sampler_create_v2)
UNIMPLEMENTED(hsa_ext_sampler_destroy)
