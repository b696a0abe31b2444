/* Sysctls and a malloc type for the tools to find. */
#include <sys/param.h>
#include <sys/kernel.h>
#include <sys/malloc.h>
#include <sys/sysctl.h>

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <qnx/qnx_modload.h>

struct _iosock_module_version iosock_module_version = IOSOCK_MODULE_VER_SYM_INIT;
static int version = IOSOCK_VERSION_CUR;
SYSCTL_INT(_qnx_driver, OID_AUTO, extra, CTLFLAG_RD, &version, 0, "");

static int even;

static int handle_even(SYSCTL_HANDLER_ARGS)
{
	int value = even, error = sysctl_handle_int(oidp, &value, 0, req);

	if (error != EOK || value % 2 != 0)
		return error ?: EINVAL;
	even = value;
	return EOK;
}

static SYSCTL_NODE(_hw, OID_AUTO, extra, CTLFLAG_RD, NULL, "");
SYSCTL_PROC(_hw_extra, OID_AUTO, even, CTLTYPE_INT | CTLFLAG_RWTUN, NULL, 0, handle_even, "I", "");
SYSCTL_S8(_hw_extra, OID_AUTO, negative, CTLFLAG_RD, NULL, -7, "");

static MALLOC_DEFINE(M_OWN, "extra-own", "");
static void *held;

static void take(void *nothing) { held = malloc(1, M_OWN, M_WAITOK); }
static void give_back(void *nothing) { free(held, M_OWN); }
static void never(void *nothing) { panic("SI_SUB_DUMMY is not to run"); }
SYSINIT(held, SI_SUB_DRIVERS, SI_ORDER_ANY, take, NULL);
SYSUNINIT(held, SI_SUB_DRIVERS, SI_ORDER_ANY, give_back, NULL);
SYSUNINIT(never, SI_SUB_DUMMY, SI_ORDER_ANY, never, NULL);
