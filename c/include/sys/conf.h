/* Nodes in /dev are off: a driver can make and destroy one, but nothing opens it. */
#pragma once

#include <sys/systm.h>

struct uio;

struct cdev {
	void *si_drv1, *si_drv2;
	int si_drv0;
};

typedef int d_open_t(struct cdev *node, int flags, int type, struct thread *thread);
typedef d_open_t d_close_t;
typedef int d_read_t(struct cdev *node, struct uio *io, int flags);
typedef d_read_t d_write_t;
typedef int d_ioctl_t(struct cdev *node, u_long command, caddr_t data, int flags, struct thread *thread);

struct cdevsw {
	int d_version;
	u_int d_flags;
	const char *d_name;
	d_open_t *d_open;
	d_close_t *d_close;
	d_read_t *d_read;
	d_write_t *d_write;
	d_ioctl_t *d_ioctl;
};

#define D_VERSION 1
#define UID_ROOT 0
#define GID_WHEEL 0
#define GID_OPERATOR 5

struct cdev *make_dev(struct cdevsw *methods, int unit, uid_t user, gid_t group, int mode, const char *name, ...);
void destroy_dev(struct cdev *node);
#define dev2unit(node) ((node)->si_drv0)
