/* Ask ROCr, or its stand-in, which GPUs it shows and which code objects each will load.
 *
 * Usage: offer [CODE-OBJECT]...
 *
 * Prints a line for each GPU: its target ID, and then the files that it accepted.
 */
#include <fcntl.h>
#include <hsa/hsa.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool loads(hsa_agent_t gpu, const char *path)
{
    static char code[1 << 20];
    int file = open(path, O_RDONLY);
    ssize_t size = read(file, code, sizeof code);
    close(file);

    hsa_code_object_reader_t reader;
    hsa_executable_t executable;
    hsa_code_object_reader_create_from_memory(code, size, &reader);
    hsa_executable_create_alt(HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, NULL,
                              &executable);
    hsa_status_t status =
        hsa_executable_load_agent_code_object(executable, gpu, reader, NULL, NULL);
    hsa_executable_destroy(executable);
    hsa_code_object_reader_destroy(reader);
    return status == HSA_STATUS_SUCCESS;
}

/* A GPU's own ISA comes first, before any generic one. */
static hsa_status_t print_target_id(hsa_isa_t isa, void *unused)
{
    (void)unused;
    char name[100] = "";
    hsa_isa_get_info_alt(isa, HSA_ISA_INFO_NAME, name);
    printf("%s", name + strlen("amdgcn-amd-amdhsa--"));
    return HSA_STATUS_INFO_BREAK;
}

static hsa_status_t offer_to(hsa_agent_t agent, void *paths)
{
    hsa_device_type_t type;
    hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type);
    if (type != HSA_DEVICE_TYPE_GPU)
        return HSA_STATUS_SUCCESS;
    hsa_agent_iterate_isas(agent, print_target_id, NULL);
    for (char **path = paths; *path; path++)
        if (loads(agent, *path))
            printf(" %s", *path);
    putchar('\n');
    return HSA_STATUS_SUCCESS;
}

int main(int argc, char **argv)
{
    (void)argc;
    return hsa_init() || hsa_iterate_agents(offer_to, argv + 1);
}
