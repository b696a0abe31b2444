/* Cases for the shim's calls, which run at load if the tunable hw.extra.cases is set. */
#include <sys/param.h>
#include <sys/bitstring.h>
#include <sys/endian.h>
#include <sys/eventhandler.h>
#include <sys/kernel.h>
#include <sys/kthread.h>
#include <sys/malloc.h>
#include <sys/sbuf.h>
#include <sys/sx.h>
#include <sys/sysctl.h>
#include <sys/taskqueue.h>
#include <vm/uma.h>

#define CHECK(condition) ((condition) ? (void)0 : panic("%s does not hold", #condition))
#define SAME(text, expected) (strcmp(text, expected) == 0 ? (void)0 : panic("\"%s\" is not \"%s\"", text, expected))
#define CASE(name) \
	static void name(void); \
	TEXT_SET(cases, name); \
	static void name(void)

/* What has happened in a case, a letter for each thing. */
static char events[64];

static void note(void *letter)
{
	strlcat(events, letter, sizeof(events));
}

#define FORMATS(expected, ...) ({ \
	char text[80]; \
	CHECK(snprintf(text, sizeof(text), __VA_ARGS__) == strlen(expected)); \
	SAME(text, expected); \
})

CASE(formats)
{
	char small[4];

	FORMATS("-5|  -5|-5  |-005|+5|005", "%d|%4d|%-4d|%04d|%+d|%.3d", -5, -5, -5, -5, 5, 5);
	FORMATS("0x00ff 0 FF 17 255 -1", "%#06x %#x %X %o %hhu %hd", 255, 0, 255, 15, -1, 65535);
	FORMATS("-9223372036854775808 18446744073709551615", "%jd %zu", INT64_MIN, SIZE_MAX);
	FORMATS("ab|  c|d  |%|(null)", "%.2s|%*s|%-3c|%%|%s", "abc", 3, "c", 'd', NULL);
	FORMATS("5<THREE,ONE> 0", "%b %b", 5, "\20\3THREE\2TWO\1ONE", 0, "\20\1ONE");
	FORMATS("01:ab:00", "%3D", "\1\253", ":");
	CHECK(snprintf(small, sizeof(small), "%d", 12345) == 5);
	SAME(small, "123");
}

CASE(strings)
{
	char text[8] = "a,b", *rest = text, word[4];
	int number;
	u_char byte;

	SAME(strsep(&rest, ","), "a");
	SAME(rest, "b");
	CHECK(strlcpy(text, "0123456789", sizeof(text)) == 10 && strlcat(text, "x", sizeof(text)) == 8);
	memmove(text + 1, text, strlen(rest));
	SAME(text, "0012346");
	CHECK(strstr(text, "23") == text + 3 && strrchr(text, '0') == text + 1 && strcasecmp("aB", "Ab") == 0);
	CHECK(strtol(" -0x1fz", &rest, 0) == -31 && *rest == 'z' && strtoul("010", NULL, 0) == 8);
	CHECK(strtol("99999999999999999999", NULL, 10) == LONG_MAX);
	CHECK(sscanf("-12:fe1 abcd", "%d:%2hhx%*d %3s", &number, &byte, word) == 3 && number == -12 && byte == 254);
	SAME(word, "abc");
	CHECK(sscanf("1;2", "%d,%d", &number, &number) == 1);
}

static int compare_letters(const void *a, const void *b)
{
	return *(const char *)a - *(const char *)b;
}

CASE(arithmetic)
{
	char letters[] = "nicbench";
	bitstr_t bit_decl(bits, 70) = { 0 };
	u_int word = 6;
	int found;

	qsort(letters, 8, 1, compare_letters);
	SAME(letters, "bccehinn");
	CHECK(bsearch("i", letters, 8, 1, compare_letters) == letters + 5);
	/* The check values of both CRCs. */
	CHECK(crc32("123456789", 9) == 0xcbf43926 && ~calculate_crc32c(~0, (u_char *)"123456789", 9) == 0xe3069283);
	CHECK(be32dec("\1\2\3\4") == 0x01020304 && le16dec("\1\2") == 0x0201 && htons(0x1234) == 0x3412);
	CHECK(roundup2(4097, 128) == 4224 && roundup(10, 3) == 12 && fls(0x80000000) == 32 && ilog2(9) == 3);
	CHECK(!atomic_cmpset_int(&word, 5, 1) && atomic_testandclear_int(&word, 33) && atomic_swap_int(&word, 0) == 4);
	bit_nset(bits, 0, 65);
	bit_ffc(bits, 70, &found);
	CHECK(found == 66 && sbttoms(mstosbt(1999)) == 1999);
}

static struct item {
	SLIST_ENTRY(item) s;
	STAILQ_ENTRY(item) st;
	LIST_ENTRY(item) l;
	TAILQ_ENTRY(item) t;
	char *name;
} items[] = { { .name = "a" }, { .name = "b" }, { .name = "c" }, { .name = "d" } };
static struct item *const a = items, *const b = items + 1, *const c = items + 2, *const d = items + 3;

CASE(singly_linked_lists)
{
	SLIST_HEAD(, item) list = SLIST_HEAD_INITIALIZER(list);
	STAILQ_HEAD(, item) queue = STAILQ_HEAD_INITIALIZER(queue), more = STAILQ_HEAD_INITIALIZER(more);
	struct item *it;

	SLIST_INSERT_HEAD(&list, a, s);
	SLIST_INSERT_HEAD(&list, b, s);
	SLIST_INSERT_AFTER(a, c, s);
	SLIST_REMOVE(&list, a, item, s);
	SLIST_FOREACH(it, &list, s)
		note(it->name);
	CHECK(STAILQ_LAST(&queue, item, st) == NULL);
	STAILQ_INSERT_HEAD(&queue, a, st);
	STAILQ_INSERT_TAIL(&queue, b, st);
	STAILQ_REMOVE(&queue, b, item, st);
	STAILQ_CONCAT(&queue, &more);
	STAILQ_INSERT_TAIL(&more, c, st);
	STAILQ_CONCAT(&queue, &more);
	STAILQ_INSERT_TAIL(&queue, d, st);
	STAILQ_FOREACH(it, &queue, st)
		note(it->name);
	SAME(events, "bcacd");
	CHECK(STAILQ_LAST(&queue, item, st) == d && STAILQ_EMPTY(&more));
}

CASE(doubly_linked_lists)
{
	LIST_HEAD(, item) list = LIST_HEAD_INITIALIZER(list);
	TAILQ_HEAD(queue, item) queue = TAILQ_HEAD_INITIALIZER(queue), more = TAILQ_HEAD_INITIALIZER(more);
	struct item *it, *next;

	LIST_INSERT_HEAD(&list, a, l);
	LIST_INSERT_BEFORE(a, b, l);
	LIST_INSERT_AFTER(b, c, l);
	CHECK(LIST_PREV(a, &list, item, l) == c && LIST_PREV(b, &list, item, l) == NULL);
	LIST_FOREACH_SAFE(it, &list, l, next) {
		note(it->name);
		LIST_REMOVE(it, l);
	}
	CHECK(LIST_EMPTY(&list) && TAILQ_LAST(&queue, queue) == NULL);
	TAILQ_INSERT_TAIL(&queue, a, t);
	TAILQ_INSERT_BEFORE(a, b, t);
	TAILQ_INSERT_AFTER(&queue, a, c, t);
	TAILQ_REMOVE(&queue, c, t);
	TAILQ_INSERT_HEAD(&more, d, t);
	TAILQ_CONCAT(&queue, &more, t);
	TAILQ_INSERT_TAIL(&queue, c, t);
	TAILQ_FOREACH_REVERSE(it, &queue, queue, t)
		note(it->name);
	SAME(events, "bcacdab");
}

static int construct(void *item, int size, void *argument, int flags) { return note("c"), argument != NULL; }
static void destruct(void *item, int size, void *argument) { note("d"); }

CASE(memory)
{
	uma_zone_t zone = uma_zcreate("things", 24, construct, destruct, NULL, NULL, UMA_ALIGN_CACHE, 0);
	char *text = realloc(strdup("kept", M_TEMP), 256, M_TEMP, M_WAITOK), *item;

	SAME(text, "kept");
	CHECK((uintptr_t)text % 256 == 0);
	free(text, M_TEMP);
	uma_zone_set_max(zone, 1);
	CHECK(uma_zalloc_arg(zone, "fail", M_NOWAIT) == NULL);
	item = uma_zalloc(zone, M_NOWAIT | M_ZERO);
	CHECK((uintptr_t)item % 64 == 0 && item[23] == 0 && uma_zalloc(zone, M_NOWAIT) == NULL);
	uma_zfree(zone, item);
	uma_zdestroy(zone);
	SAME(events, "ccd");
}

CASE(sbufs)
{
	char room[4], out[32];
	struct sysctl_req request = { .oldptr = out, .oldlen = sizeof(out) };
	struct sbuf fixed, *growing = sbuf_new_auto();

	sbuf_printf(growing, "%40s ", "x");
	sbuf_trim(growing);
	CHECK(sbuf_finish(growing) == 0 && sbuf_len(growing) == 40 && sbuf_data(growing)[39] == 'x');
	sbuf_delete(growing);
	CHECK(sbuf_cat(sbuf_new(&fixed, room, sizeof(room), SBUF_FIXEDLEN), "four") == -1 && sbuf_finish(&fixed) == ENOMEM);
	sbuf_cat(sbuf_new_for_sysctl(&fixed, room, sizeof(room), &request), "in pieces");
	CHECK(sbuf_finish(&fixed) == 0 && request.oldidx == 10);
	SAME(out, "in pieces");
}

CASE(sysctl_contexts)
{
	struct sysctl_ctx_list one, other;
	struct sysctl_oid *node;

	sysctl_ctx_init(&one);
	sysctl_ctx_init(&other);
	node = SYSCTL_ADD_NODE(&one, SYSCTL_STATIC_CHILDREN(_hw), OID_AUTO, "node", CTLFLAG_RD, NULL, "");
	CHECK(node == SYSCTL_ADD_NODE(&other, SYSCTL_STATIC_CHILDREN(_hw), OID_AUTO, "node", CTLFLAG_RD, NULL, ""));
	CHECK(SYSCTL_ADD_INT(&other, SYSCTL_CHILDREN(node), OID_AUTO, "leaf", CTLFLAG_RD, NULL, 1, "") != NULL);
	CHECK(SYSCTL_ADD_INT(&one, SYSCTL_CHILDREN(node), OID_AUTO, "leaf", CTLFLAG_RD, NULL, 1, "") == NULL);
	CHECK(sysctl_ctx_free(&one) == 0 && sysctl_ctx_free(&other) == 0);
}

static struct mtx mutex;
MTX_SYSINIT(mutex, &mutex, "case", MTX_RECURSE);

CASE(locks)
{
	struct sx sx;

	mtx_lock(&mutex);
	CHECK(mtx_trylock(&mutex) && mtx_recursed(&mutex));
	mtx_unlock(&mutex);
	CHECK(mtx_owned(&mutex));
	mtx_unlock(&mutex);
	CHECK(!mtx_owned(&mutex));

	sx_init(&sx, "case sx");
	sx_slock(&sx);
	sx_slock(&sx);
	CHECK(!sx_xlocked(&sx) && !sx_try_upgrade(&sx) && !sx_try_xlock(&sx));
	sx_sunlock(&sx);
	CHECK(sx_try_upgrade(&sx) && sx_xlocked(&sx));
	pause("held", 1);
	sx_xunlock(&sx);
	sx_destroy(&sx);
}

static void wake_and_exit(void *channel)
{
	char local[40];

	mtx_lock(&mutex);
	note(strcpy(local, "t"));
	wakeup_one(channel);
	mtx_unlock(&mutex);
	kthread_exit();
}

CASE(sleeps_and_threads)
{
	int start = ticks;

	mtx_lock(&mutex);
	CHECK(mtx_sleep(events, &mutex, 0, "nobody", hz / 10) == EWOULDBLOCK && mtx_owned(&mutex));
	CHECK(ticks - start >= 100 && ticks - start <= 101);
	mtx_unlock(&mutex);
	CHECK(kthread_add(wake_and_exit, events, NULL, NULL, 0, 0, "waker %d", 1) == 0);
	mtx_lock(&mutex);
	while (events[0] == '\0')
		CHECK(mtx_sleep(events, &mutex, 0, "waker", 0) == 0);
	mtx_unlock(&mutex);
}

static struct callout timer;

static void tick_twice(void *letter)
{
	CHECK(mtx_owned(&mutex) && callout_active(&timer) && !callout_pending(&timer));
	note(letter);
	if (strlen(events) == 1)
		callout_schedule(&timer, 5);
}

CASE(callouts)
{
	callout_init_mtx(&timer, &mutex, 0);
	mtx_lock(&mutex);
	CHECK(callout_stop(&timer) == -1 && callout_reset(&timer, 1, note, "early") == 0);
	/* Each falls due, and waits for the lock. */
	DELAY(2000);
	CHECK(callout_stop(&timer) == 1 && !callout_active(&timer));
	mtx_sleep(events, &mutex, 0, "stopped", 2);
	callout_reset(&timer, 1, note, "replaced");
	DELAY(2000);
	CHECK(callout_reset(&timer, 5, tick_twice, "t") == 1);
	mtx_unlock(&mutex);
	pause("early", 4);
	SAME(events, "");
	pause("late", 20);
	SAME(events, "tt");
	CHECK(callout_drain(&timer) == -1);
}

static void note_task(void *letter, int pending)
{
	pause("slow", 1);
	while (pending-- > 0)
		note(letter);
}

CASE(tasks)
{
	struct taskqueue *queue = taskqueue_create("own", M_WAITOK, taskqueue_thread_enqueue, &queue);
	struct task one, other, cancelled;
	struct timeout_task timed;
	u_int pending;

	TASK_INIT(&one, 0, note_task, "a");
	TASK_INIT(&other, 0, note_task, "b");
	TASK_INIT(&cancelled, 0, note_task, "x");
	TIMEOUT_TASK_INIT(queue, &timed, 0, note_task, "t");
	taskqueue_enqueue(queue, &other);
	taskqueue_enqueue(queue, &cancelled);
	taskqueue_enqueue(queue, &one);
	taskqueue_enqueue(queue, &other);
	pause("no thread", 5);
	CHECK(taskqueue_cancel(queue, &cancelled, &pending) == 0 && pending == 1 && events[0] == '\0');
	taskqueue_start_threads(&queue, 1, PI_NET, "own");
	taskqueue_drain_all(queue);
	SAME(events, "bba");

	CHECK(taskqueue_enqueue_timeout(queue, &timed, 3) == 0 && taskqueue_enqueue_timeout(queue, &timed, -1000) == 1);
	pause("timed", 6);
	taskqueue_enqueue_timeout(queue, &timed, 1000);
	taskqueue_drain_timeout(queue, &timed);
	taskqueue_enqueue(taskqueue_thread, &other);
	taskqueue_drain(taskqueue_thread, &other);
	taskqueue_enqueue(queue, &one);
	taskqueue_free(queue);
	SAME(events, "bbatba");
}

static void note_event(void *letter, int number) { note(number == 7 ? letter : "?"); }
typedef void (*case_event_fn)(void *, int);
EVENTHANDLER_DECLARE(case_event, case_event_fn);

CASE(event_handlers)
{
	eventhandler_tag tag = EVENTHANDLER_REGISTER(case_event, note_event, "b", EVENTHANDLER_PRI_ANY);

	EVENTHANDLER_REGISTER(case_event, note_event, "c", EVENTHANDLER_PRI_ANY);
	EVENTHANDLER_REGISTER(case_event, note_event, "a", EVENTHANDLER_PRI_FIRST);
	EVENTHANDLER_INVOKE(case_event, 7);
	EVENTHANDLER_DEREGISTER(case_event, tag);
	EVENTHANDLER_INVOKE(case_event, 7);
	EVENTHANDLER_DEREGISTER(case_event, NULL);
	SAME(events, "abcac");
}

typedef void case_t(void);
SET_DECLARE(cases, case_t);

static void run_cases(void *nothing)
{
	case_t **it;
	int is_wanted = 0;

	TUNABLE_INT_FETCH("hw.extra.cases", &is_wanted);
	if (!is_wanted)
		return;
	SET_FOREACH(it, cases) {
		events[0] = '\0';
		(*it)();
	}
	printf("%ld cases", SET_COUNT(cases));
	printf(" hold\n");
}
SYSINIT(cases, SI_SUB_PSEUDO, SI_ORDER_ANY, run_cases, NULL);
