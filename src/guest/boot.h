/* Takes a virtual machine from its initramfs to the box's files and network. */
#pragma once

#include "guest/settings.h"

/* Gives the link to hako-wall. The process is still root afterwards. */
MUST_USE bool boot_machine(GuestSettings *settings, int *link);
/* Without the panic, which would push an error out of what hako-wall quotes. */
_Noreturn void boot_shut_down(void);
