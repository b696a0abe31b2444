/*
 * queue(3). The fields have FreeBSD's names. Each kind of list is built on links, a link being
 * the address of the pointer that leads to an item.
 */
#pragma once

#include <sys/types.h>

#define NB_WALK(item, first, next) for ((item) = (first); (item) != NULL; (item) = (next))
#define NB_WALK_SAFE(item, first, next, saved) \
	for ((item) = (first); (item) != NULL ? ((saved) = (next), 1) : 0; (item) = (saved))

/* The link that leads to an item, sought from another link. `next` is a field's path. */
#define NB_LINK_TO(item, from, next) ({ \
	__auto_type nb_seek = (from); \
	while (*nb_seek != (item)) \
		nb_seek = &(*nb_seek)->next; \
	nb_seek; \
})

/* The item that holds a link, or null if the link is the head's `first`. */
#define NB_OWNER(link, first, next) \
	((link) == &(first) ? NULL : __containerof(link, __typeof__(*(first)), next))

/* Singly linked lists. */

#define SLIST_HEAD(name, type) struct name { struct type *slh_first; }
#define SLIST_ENTRY(type) struct { struct type *sle_next; }
#define SLIST_HEAD_INITIALIZER(head) { .slh_first = NULL }
#define SLIST_FIRST(head) (head)->slh_first
#define SLIST_NEXT(item, field) (item)->field.sle_next
#define SLIST_EMPTY(head) (!SLIST_FIRST(head))
#define SLIST_INIT(head) ((void)(SLIST_FIRST(head) = NULL))
#define SLIST_FOREACH(item, head, field) NB_WALK(item, SLIST_FIRST(head), SLIST_NEXT(item, field))
#define SLIST_FOREACH_SAFE(item, head, field, saved) \
	NB_WALK_SAFE(item, SLIST_FIRST(head), SLIST_NEXT(item, field), saved)

#define NB_SPLICE(link, item, next) ({ \
	__auto_type nb_link = (link); \
	__auto_type nb_item = (item); \
	nb_item->next = *nb_link; \
	*nb_link = nb_item; \
})
#define NB_UNSPLICE(link, next) ({ \
	__auto_type nb_link = (link); \
	*nb_link = (*nb_link)->next; \
})
#define SLIST_INSERT_HEAD(head, item, field) NB_SPLICE(&SLIST_FIRST(head), item, field.sle_next)
#define SLIST_INSERT_AFTER(other, item, field) NB_SPLICE(&SLIST_NEXT(other, field), item, field.sle_next)
#define SLIST_REMOVE_HEAD(head, field) NB_UNSPLICE(&SLIST_FIRST(head), field.sle_next)
#define SLIST_REMOVE_AFTER(other, field) NB_UNSPLICE(&SLIST_NEXT(other, field), field.sle_next)
#define SLIST_REMOVE(head, item, type, field) \
	NB_UNSPLICE(NB_LINK_TO(item, &SLIST_FIRST(head), field.sle_next), field.sle_next)

/* Singly linked lists that know their last link. */

#define STAILQ_HEAD(name, type) struct name { struct type *stqh_first, **stqh_last; }
#define STAILQ_ENTRY(type) struct { struct type *stqe_next; }
#define STAILQ_HEAD_INITIALIZER(head) { .stqh_last = &(head).stqh_first }
#define STAILQ_FIRST(head) (head)->stqh_first
#define STAILQ_NEXT(item, field) (item)->field.stqe_next
#define STAILQ_LAST(head, type, field) NB_OWNER((head)->stqh_last, STAILQ_FIRST(head), field.stqe_next)
#define STAILQ_EMPTY(head) (!STAILQ_FIRST(head))
#define STAILQ_INIT(head) ((void)(*((head)->stqh_last = &STAILQ_FIRST(head)) = NULL))
#define STAILQ_FOREACH(item, head, field) NB_WALK(item, STAILQ_FIRST(head), STAILQ_NEXT(item, field))
#define STAILQ_FOREACH_SAFE(item, head, field, saved) \
	NB_WALK_SAFE(item, STAILQ_FIRST(head), STAILQ_NEXT(item, field), saved)

#define NB_STAILQ_ADD(head, link, item, field) ({ \
	__auto_type nb_added = NB_SPLICE(link, item, field.stqe_next); \
	if (!STAILQ_NEXT(nb_added, field)) \
		(head)->stqh_last = &STAILQ_NEXT(nb_added, field); \
})
#define NB_STAILQ_DROP(head, link, field) ({ \
	__auto_type nb_gap = (link); \
	if (!NB_UNSPLICE(nb_gap, field.stqe_next)) \
		(head)->stqh_last = nb_gap; \
})
#define STAILQ_INSERT_HEAD(head, item, field) NB_STAILQ_ADD(head, &STAILQ_FIRST(head), item, field)
#define STAILQ_INSERT_TAIL(head, item, field) NB_STAILQ_ADD(head, (head)->stqh_last, item, field)
#define STAILQ_INSERT_AFTER(head, other, item, field) NB_STAILQ_ADD(head, &STAILQ_NEXT(other, field), item, field)
#define STAILQ_REMOVE_HEAD(head, field) NB_STAILQ_DROP(head, &STAILQ_FIRST(head), field)
#define STAILQ_REMOVE_AFTER(head, other, field) NB_STAILQ_DROP(head, &STAILQ_NEXT(other, field), field)
#define STAILQ_REMOVE(head, item, type, field) \
	NB_STAILQ_DROP(head, NB_LINK_TO(item, &STAILQ_FIRST(head), field.stqe_next), field)
#define STAILQ_CONCAT(head, more) ({ \
	if ((*(head)->stqh_last = STAILQ_FIRST(more)) != NULL) \
		(head)->stqh_last = (more)->stqh_last; \
	STAILQ_INIT(more); \
})

/* Doubly linked lists: each item knows the link that leads to it. */

#define LIST_HEAD(name, type) struct name { struct type *lh_first; }
#define LIST_ENTRY(type) struct { struct type *le_next, **le_prev; }
#define LIST_HEAD_INITIALIZER(head) { .lh_first = NULL }
#define LIST_FIRST(head) (head)->lh_first
#define LIST_NEXT(item, field) (item)->field.le_next
#define LIST_PREV(item, head, type, field) NB_OWNER((item)->field.le_prev, LIST_FIRST(head), field.le_next)
#define LIST_EMPTY(head) (!LIST_FIRST(head))
#define LIST_INIT(head) ((void)(LIST_FIRST(head) = NULL))
#define LIST_FOREACH(item, head, field) NB_WALK(item, LIST_FIRST(head), LIST_NEXT(item, field))
#define LIST_FOREACH_SAFE(item, head, field, saved) \
	NB_WALK_SAFE(item, LIST_FIRST(head), LIST_NEXT(item, field), saved)

/* `last` is where a list keeps its last link, or null. */
#define NB_DOUBLE_ADD(last, link, item, next, back) ({ \
	__auto_type nb_place = (link); \
	__auto_type nb_added = NB_SPLICE(nb_place, item, next); \
	__typeof__(nb_place) *nb_behind = nb_added->next ? &nb_added->next->back : (last); \
	nb_added->back = nb_place; \
	if (nb_behind) \
		*nb_behind = &nb_added->next; \
})
#define NB_DOUBLE_DROP(last, item, next, back) ({ \
	__auto_type nb_gone = (item); \
	__typeof__(nb_gone->back) *nb_behind = nb_gone->next ? &nb_gone->next->back : (last); \
	*nb_gone->back = nb_gone->next; \
	if (nb_behind) \
		*nb_behind = nb_gone->back; \
})
#define NB_LIST_ADD(link, item, field) NB_DOUBLE_ADD(NULL, link, item, field.le_next, field.le_prev)
#define LIST_INSERT_HEAD(head, item, field) NB_LIST_ADD(&LIST_FIRST(head), item, field)
#define LIST_INSERT_AFTER(other, item, field) NB_LIST_ADD(&LIST_NEXT(other, field), item, field)
#define LIST_INSERT_BEFORE(other, item, field) NB_LIST_ADD((other)->field.le_prev, item, field)
#define LIST_REMOVE(item, field) NB_DOUBLE_DROP(NULL, item, field.le_next, field.le_prev)

/* Doubly linked lists that know their last link. */

#define TAILQ_HEAD(name, type) struct name { struct type *tqh_first, **tqh_last; }
#define TAILQ_ENTRY(type) struct { struct type *tqe_next, **tqe_prev; }
#define TAILQ_HEAD_INITIALIZER(head) { .tqh_last = &(head).tqh_first }
#define TAILQ_FIRST(head) (head)->tqh_first
#define TAILQ_NEXT(item, field) (item)->field.tqe_next
#define TAILQ_EMPTY(head) (!TAILQ_FIRST(head))
#define TAILQ_INIT(head) ((void)(*((head)->tqh_last = &TAILQ_FIRST(head)) = NULL))

/* In a head and in an entry alike, the word after a link is the link before it. */
#define NB_BEFORE(link) (*((__typeof__(link) *)(link))[1])
#define TAILQ_LAST(head, name) NB_BEFORE((head)->tqh_last)
#define TAILQ_PREV(item, name, field) NB_BEFORE((item)->field.tqe_prev)

#define TAILQ_FOREACH(item, head, field) NB_WALK(item, TAILQ_FIRST(head), TAILQ_NEXT(item, field))
#define TAILQ_FOREACH_FROM(item, head, field) NB_WALK(item, (item) ?: TAILQ_FIRST(head), TAILQ_NEXT(item, field))
#define TAILQ_FOREACH_SAFE(item, head, field, saved) \
	NB_WALK_SAFE(item, TAILQ_FIRST(head), TAILQ_NEXT(item, field), saved)
#define TAILQ_FOREACH_REVERSE(item, head, name, field) \
	NB_WALK(item, TAILQ_LAST(head, name), TAILQ_PREV(item, name, field))
#define TAILQ_FOREACH_REVERSE_SAFE(item, head, name, field, saved) \
	NB_WALK_SAFE(item, TAILQ_LAST(head, name), TAILQ_PREV(item, name, field), saved)

#define NB_TAILQ_ADD(last, link, item, field) NB_DOUBLE_ADD(last, link, item, field.tqe_next, field.tqe_prev)
#define TAILQ_INSERT_HEAD(head, item, field) NB_TAILQ_ADD(&(head)->tqh_last, &TAILQ_FIRST(head), item, field)
#define TAILQ_INSERT_TAIL(head, item, field) NB_TAILQ_ADD(&(head)->tqh_last, (head)->tqh_last, item, field)
#define TAILQ_INSERT_AFTER(head, other, item, field) \
	NB_TAILQ_ADD(&(head)->tqh_last, &TAILQ_NEXT(other, field), item, field)
#define TAILQ_INSERT_BEFORE(other, item, field) NB_TAILQ_ADD(NULL, (other)->field.tqe_prev, item, field)
#define TAILQ_REMOVE(head, item, field) NB_DOUBLE_DROP(&(head)->tqh_last, item, field.tqe_next, field.tqe_prev)
#define TAILQ_CONCAT(head, more, field) ({ \
	if ((*(head)->tqh_last = TAILQ_FIRST(more)) != NULL) { \
		TAILQ_FIRST(more)->field.tqe_prev = (head)->tqh_last; \
		(head)->tqh_last = (more)->tqh_last; \
	} \
	TAILQ_INIT(more); \
})
