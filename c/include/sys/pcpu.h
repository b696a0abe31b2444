/* Every thread finds itself on the first CPU. */
#pragma once

#define curcpu 0
#define NOCPU (-1)

struct thread {
	/* In diag, the locks that it holds. The other two are never held. */
	int td_locks, td_rw_rlocks, td_lk_slocks;
	int td_tid;
	/* Only on a thread that a driver has started. */
	struct proc *td_proc;
};

struct thread *nb_curthread(void);
#define curthread nb_curthread()
#define curproc (curthread->td_proc)
