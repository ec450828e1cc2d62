/* Writes the "newc" archive that Linux takes as an initramfs. Root owns every entry. */
#pragma once

#include "base/bytes.h"

void cpio_add(Buffer *archive, const char *name, unsigned mode, Bytes content);
void cpio_finish(Buffer *archive);
