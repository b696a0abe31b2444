/* The module's record, and what runs when it is loaded and unloaded. */
#include <nicbench/shim.h>
#include <sys/smp.h>

#include "base.h"

#define DEFAULT_CPUS 4

const struct nb_services *nb_services;
const struct nb_kern_services *nb_kern;
const struct nb_pci_services *nb_pci;
const struct nb_dma_services *nb_dma;
const struct nb_net_services *nb_net;
void *nb_heap;

const int cold = 0, dumping = 0, rebooting = 0, vm_guest = VM_GUEST_NO;
const char ostype[] = "FreeBSD", osrelease[] = __XSTRING(__FreeBSD__);
const int osreldate = __FreeBSD_version;
int bootverbose, errno;
int mp_ncpus = DEFAULT_CPUS;
u_int mp_maxid;
cpuset_t all_cpus;

SET_DECLARE(sysinit, const struct sysinit);
SET_DECLARE(sysuninit, const struct sysinit);

static int load_error;

static bool runs_before(const struct sysinit *a, const struct sysinit *b)
{
	if (a->subsystem != b->subsystem)
		return a->subsystem < b->subsystem;
	return a->order != b->order ? a->order < b->order : a->position < b->position;
}

/* Stable, so that the order of the files settles the rest. */
static void sort(const struct sysinit **steps, long count)
{
	for (long sorted = 1; sorted < count; sorted++) {
		const struct sysinit *step = steps[sorted];
		long place = sorted;

		for (; place > 0 && runs_before(step, steps[place - 1]); place--)
			steps[place] = steps[place - 1];
		steps[place] = step;
	}
}

static void run(const struct sysinit *step)
{
	if (step->subsystem != SI_SUB_DUMMY)
		step->func(step->udata);
}

static void describe_machine(void)
{
	int cpu;

	getenv_int("debug.bootverbose", &bootverbose);
	getenv_int("hw.ncpu", &mp_ncpus);
	if (mp_ncpus < 1 || mp_ncpus > MAXCPU)
		nb_stop("bench/usage", "hw.ncpu cannot be %d: use 1 to %d", mp_ncpus, MAXCPU);
	mp_maxid = mp_ncpus - 1;
	CPU_FOREACH(cpu)
		CPU_SET(cpu, &all_cpus);
}

static __noinline int run_sysinits(void)
{
	describe_machine();
	sort(SET_BEGIN(sysinit), SET_COUNT(sysinit));
	for (long i = 0; i < SET_COUNT(sysinit); i++)
		run(SET_ITEM(sysinit, i));
	return load_error;
}

/* No checked code may run before there is a shadow. */
static __nosanitizeaddress int load(const struct nb_services *services, void *heap)
{
	nb_services = services;
	nb_kern = services->kern;
	nb_pci = services->pci;
	nb_dma = services->dma;
	nb_net = services->net;
	nb_heap = heap;
	nb_checks_start();
	return run_sysinits();
}

static void unload(void)
{
	sort(SET_BEGIN(sysuninit), SET_COUNT(sysuninit));
	for (long i = SET_COUNT(sysuninit); i-- > 0;)
		run(SET_ITEM(sysuninit, i));
	nb_log_flush();
	nb_checks_end();
}

/* The build writes the name into a file of its own, so that the shim is the same for all drivers. */
extern const char nb_module_name[];

struct nb_module nicbench_module = {
	.header = {
		.magic = "nicbench",
		.version = NB_VERSION,
		.flavour = NB_DIAG ? NB_FLAVOUR_DIAG : NB_FLAVOUR_STANDARD,
		.size = sizeof(struct nb_module),
	},
	.load = load,
	.unload = unload,
};

static __attribute__((constructor)) __nosanitizeaddress void name_module(void)
{
	size_t length = 0;

	while (((const volatile char *)nb_module_name)[length] != '\0')
		length++;
	nicbench_module.name.data = nicbench_module.short_name.data = nb_module_name;
	nicbench_module.name.len = nicbench_module.short_name.len = length;
}

static int send(const moduledata_t *module, int event)
{
	return module->evhand == NULL ? 0 : module->evhand((module_t)module, event, module->priv);
}

const char *module_getname(module_t module)
{
	return ((const moduledata_t *)module)->name;
}

void nb_module_load(const moduledata_t *module)
{
	int error = send(module, MOD_LOAD);

	if (load_error == 0)
		load_error = error;
}

/* io-sock's modules refuse this. They go all the same, and what they keep is a leak. */
void nb_module_unload(const moduledata_t *module)
{
	int error = send(module, MOD_UNLOAD);

	if (error != 0)
		printf("module %s answers MOD_UNLOAD with error %d\n", module->name, error);
}
