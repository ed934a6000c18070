/* What a cut file's constructors and destructors call in place of HIP's registration functions.
 *
 * Usually each bundle is unpacked and passed on at once. On demand, bundles, kernels and variables
 * are only noted, and HIP hears of one when a watched call first names it.
 */
#ifndef PACKS_REGISTER_H
#define PACKS_REGISTER_H

#include "module.h"

/* Make sure that HIP knows this symbol and its bundle. Call with module->joining held. */
void register_on_demand(struct module *module, const struct symbol *symbol,
                        const struct gpus *devices);

#endif
