/* A file that runs a neighbour's code on a GPU is told the neighbour's name for it. Its host code
 * picks block sizes and Tensile's files by that name, and they must suit the code that runs. */
#ifndef PACKS_NEAR_H
#define PACKS_NEAR_H

#include <stddef.h>
#include <stdint.h>

/* If the file at `caller` serves this GPU as a near one, change its gcnArchName. */
void near_rename(const void *caller, char *target, size_t size);

/* For a code object that the file at `caller` loads by itself, and whose e_flags has this machine
 * number: the number that it needs on the current device, or 0 to leave it as it is. */
uint8_t near_machine(const void *caller, uint8_t machine);

#endif
