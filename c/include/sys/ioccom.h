/* How the numbers of ioctl requests are made. */
#pragma once

#define IOCPARM_MASK 0x1fff
#define IOC_VOID 0x20000000UL
#define IOC_OUT 0x40000000UL
#define IOC_IN 0x80000000UL
#define IOC_INOUT 0xc0000000UL

#define _IOC(direction, group, number, size) ((direction) + (size) % 0x2000 * 0x10000UL + (group) * 0x100 + (number))
#define _IO(group, number) _IOC(IOC_VOID, group, number, 0)
#define _IOR(group, number, type) _IOC(IOC_OUT, group, number, sizeof(type))
#define _IOW(group, number, type) _IOC(IOC_IN, group, number, sizeof(type))
#define _IOWR(group, number, type) _IOC(IOC_INOUT, group, number, sizeof(type))
