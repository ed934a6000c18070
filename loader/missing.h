/* Telling the user that a GPU has no code. Libraries such as rocSPARSE drop HIP's error and return
 * success, so nobody else would.
 *
 * These functions call HIP, and so change what hipGetLastError() gives.
 */
#ifndef PACKS_MISSING_H
#define PACKS_MISSING_H

#include "module.h"

#define ANY_BUNDLE UINT32_MAX

/* The number of the stream's device, or -1. */
int device_of(const struct hip *hip, void *stream);

/* Whether the GPU has no code in this bundle, or in one of them. Hold module->joining. */
bool lacks_code(const struct module *module, uint32_t bundle, const struct gpu *gpu);

/* Whether a GPU that may turn up lacks code that this bundle had in the fat file. Hold that lock.
 */
bool lacks_a_pack(const struct module *module, uint32_t bundle);

/* Say why the device has no code there, and what would help. If work would be lost, the process
 * ends, unless the user has asked for errors. Hold module->joining. */
void report_missing_code(struct module *module, uint32_t bundle, int device, bool loses_work);

/* The same, for an error that HIP gave although the code seemed to be there. */
void report_refused_code(struct module *module, int device, int status, bool loses_work);

/* End the process if the module has no code for the current device. `module` may be NULL. */
void stop_if_a_pack_is_missing(struct module *module);

#endif
