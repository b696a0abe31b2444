/* Faults that the tunable hw.extra.fault chooses. Each one's number marks the line to be blamed. */
#include <sys/param.h>
#include <sys/fail.h>
#include <sys/kernel.h>
#include <sys/malloc.h>
#include <sys/mbuf.h>
#include <sys/module.h>
#include <sys/mutex.h>
#include <sys/sysctl.h>

#define SIZE 13
/* More than get guard pages. */
#define MANY 2100

static int fault;
TUNABLE_INT("hw.extra.fault", &fault);

/* These keep the compiler from seeing what is wrong. */
static volatile int size = SIZE, sink;
static char *volatile pointer;

static char table[SIZE];
static struct {
	char inner[SIZE], after[SIZE];
} record;
static struct mtx first, second, never_made;
static struct callout timer;

static void nothing(void *argument) { }

static void misuse_memory(void)
{
	char local[SIZE] = "";
	struct mbuf *m;

	pointer = malloc(SIZE, M_DEVBUF, M_WAITOK); /* 1 */
	switch (fault) {
	case 1:
		return;
	case 2:
		pointer[size] = 1; /* 2 */
		break;
	case 3:
		sink = pointer[-1]; /* 3 */
		break;
	case 4:
		free(pointer, M_DEVBUF);
		sink = pointer[3]; /* 4 */
		break;
	case 5:
		pointer = local;
		sink = pointer[size]; /* 5 */
		break;
	case 6:
		pointer = table;
		sink = pointer[size]; /* 6 */
		break;
	case 7:
		record.inner[size] = 1; /* 7 */
		break;
	case 8:
		m = m_get(M_WAITOK, MT_DATA);
		m_freem(m);
		sink = m->m_len; /* 8 */
		break;
	case 13:
		bcopy(&record, pointer, size + 1); /* 13 */
		break;
	case 16:
		for (int i = 0; i < MANY; i++) {
			pointer = malloc(SIZE, M_TEMP, M_WAITOK);
			free(pointer, M_TEMP);
		}
		sink = pointer[3]; /* 16 */
		break;
	case 17:
		pointer = NULL;
		sink = pointer[3]; /* 17 */
		break;
	}
	free(pointer, M_DEVBUF);
}

static void misuse_locks(void)
{
	mtx_init(&first, "first", NULL, MTX_DEF);
	mtx_init(&second, "second", NULL, MTX_DEF);
	callout_init_mtx(&timer, &second, 0);
	mtx_lock(&first);
	mtx_lock(&second);
	mtx_unlock(&second);
	if (fault == 10)
		malloc(SIZE, M_DEVBUF, M_WAITOK); /* 10 */
	if (fault == 14)
		callout_drain(&timer); /* 14 */
	if (fault == 15)
		callout_stop(&timer); /* 15 */
	if (fault == 19)
		mtx_lock(&never_made); /* 19 */
	mtx_unlock(&first);
	if (fault == 9) {
		mtx_lock(&second); /* 9 */
		mtx_lock(&first);
		mtx_unlock(&first);
		mtx_unlock(&second);
	}
	mtx_destroy(&first);
	mtx_destroy(&second);
}

static int plant(module_t module, int event, void *argument)
{
	struct callout *own;

	if (event != MOD_LOAD)
		return 0;
	KFAIL_POINT_RETURN(DEBUG_FP, extra_load);
	if (fault == 0)
		return 0;
	misuse_memory();
	misuse_locks();
	KASSERT(fault != 12, ("%d is odd", size)); /* 12 */
	switch (fault) {
	case 11:
		own = malloc(sizeof(*own), M_DEVBUF, M_WAITOK);
		callout_init(own, 1);
		callout_reset(own, 3600 * hz, nothing, NULL);
		free(own, M_DEVBUF); /* 11 */
		break;
	case 18:
		callout_init(&timer, 1);
		callout_reset(&timer, 3600 * hz, nothing, NULL); /* 18 */
		break;
	case 20:
		SYSCTL_ADD_INT(NULL, SYSCTL_STATIC_CHILDREN(_hw), OID_AUTO, "forgotten", CTLFLAG_RD, NULL, 1, ""); /* 20 */
		break;
	case 21:
		printf("there is no licence\n"); /* 21 */
		return ENXIO;
	}
	return 0;
}

static moduledata_t planted = { "planted", plant, NULL };
DECLARE_MODULE(planted, planted, SI_SUB_PSEUDO, SI_ORDER_ANY);
