/* Every thread finds itself on the first CPU. */
#pragma once

#define curcpu 0
#define NOCPU (-1)

/* Only an identity: it has no fields. */
struct thread *nb_curthread(void);
#define curthread nb_curthread()
