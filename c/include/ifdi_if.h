/* The methods of an iflib driver. */
#pragma once

#include <net/if_media.h>
#include <net/iflib.h>

struct ifi2creq;

KOBJ_METHOD(int, ifdi_attach_pre, IFDI_ATTACH_PRE, ENXIO, (if_ctx_t ctx), (ctx))
KOBJ_METHOD(int, ifdi_tx_queues_alloc, IFDI_TX_QUEUES_ALLOC, ENXIO,
    (if_ctx_t ctx, caddr_t *vaddrs, uint64_t *paddrs, int rings, int queues), (ctx, vaddrs, paddrs, rings, queues))
KOBJ_METHOD(int, ifdi_rx_queues_alloc, IFDI_RX_QUEUES_ALLOC, ENXIO,
    (if_ctx_t ctx, caddr_t *vaddrs, uint64_t *paddrs, int rings, int queues), (ctx, vaddrs, paddrs, rings, queues))
KOBJ_METHOD(int, ifdi_txq_setup, IFDI_TXQ_SETUP, 0, (if_ctx_t ctx, uint32_t queue), (ctx, queue))
KOBJ_METHOD(int, ifdi_rxq_setup, IFDI_RXQ_SETUP, 0, (if_ctx_t ctx, uint32_t queue), (ctx, queue))
KOBJ_METHOD(int, ifdi_msix_intr_assign, IFDI_MSIX_INTR_ASSIGN, ENXIO,
    (if_ctx_t ctx, int vectors), (ctx, vectors))
KOBJ_METHOD(int, ifdi_attach_post, IFDI_ATTACH_POST, 0, (if_ctx_t ctx), (ctx))
KOBJ_METHOD(int, ifdi_detach, IFDI_DETACH, ENXIO, (if_ctx_t ctx), (ctx))
KOBJ_VOID_METHOD(ifdi_queues_free, IFDI_QUEUES_FREE, (if_ctx_t ctx), (ctx))
KOBJ_METHOD(int, ifdi_shutdown, IFDI_SHUTDOWN, 0, (if_ctx_t ctx), (ctx))
KOBJ_METHOD(int, ifdi_suspend, IFDI_SUSPEND, 0, (if_ctx_t ctx), (ctx))
KOBJ_METHOD(int, ifdi_resume, IFDI_RESUME, 0, (if_ctx_t ctx), (ctx))

KOBJ_VOID_METHOD(ifdi_init, IFDI_INIT, (if_ctx_t ctx), (ctx))
KOBJ_VOID_METHOD(ifdi_stop, IFDI_STOP, (if_ctx_t ctx), (ctx))
KOBJ_VOID_METHOD(ifdi_timer, IFDI_TIMER, (if_ctx_t ctx, uint16_t queue), (ctx, queue))
KOBJ_VOID_METHOD(ifdi_update_admin_status, IFDI_UPDATE_ADMIN_STATUS, (if_ctx_t ctx), (ctx))
KOBJ_VOID_METHOD(ifdi_admin_completion_handle, IFDI_ADMIN_COMPLETION_HANDLE, (if_ctx_t ctx), (ctx))
KOBJ_VOID_METHOD(ifdi_watchdog_reset, IFDI_WATCHDOG_RESET, (if_ctx_t ctx), (ctx))

KOBJ_VOID_METHOD(ifdi_intr_enable, IFDI_INTR_ENABLE, (if_ctx_t ctx), (ctx))
KOBJ_VOID_METHOD(ifdi_intr_disable, IFDI_INTR_DISABLE, (if_ctx_t ctx), (ctx))
KOBJ_VOID_METHOD(ifdi_link_intr_enable, IFDI_LINK_INTR_ENABLE, (if_ctx_t ctx), (ctx))
KOBJ_METHOD(int, ifdi_rx_queue_intr_enable, IFDI_RX_QUEUE_INTR_ENABLE, ENOTSUP,
    (if_ctx_t ctx, uint16_t queue), (ctx, queue))
KOBJ_METHOD(int, ifdi_tx_queue_intr_enable, IFDI_TX_QUEUE_INTR_ENABLE, ENOTSUP,
    (if_ctx_t ctx, uint16_t queue), (ctx, queue))

KOBJ_METHOD(int, ifdi_mtu_set, IFDI_MTU_SET, ENXIO, (if_ctx_t ctx, uint32_t mtu), (ctx, mtu))
KOBJ_VOID_METHOD(ifdi_multi_set, IFDI_MULTI_SET, (if_ctx_t ctx), (ctx))
KOBJ_METHOD(int, ifdi_promisc_set, IFDI_PROMISC_SET, ENXIO, (if_ctx_t ctx, int flags), (ctx, flags))
KOBJ_VOID_METHOD(ifdi_vlan_register, IFDI_VLAN_REGISTER, (if_ctx_t ctx, uint16_t id), (ctx, id))
KOBJ_VOID_METHOD(ifdi_vlan_unregister, IFDI_VLAN_UNREGISTER, (if_ctx_t ctx, uint16_t id), (ctx, id))
KOBJ_METHOD(bool, ifdi_needs_restart, IFDI_NEEDS_RESTART, false,
    (if_ctx_t ctx, enum iflib_restart_event event), (ctx, event))
KOBJ_VOID_METHOD(ifdi_media_set, IFDI_MEDIA_SET, (if_ctx_t ctx), (ctx))
KOBJ_METHOD(int, ifdi_media_change, IFDI_MEDIA_CHANGE, ENXIO, (if_ctx_t ctx), (ctx))
KOBJ_VOID_METHOD(ifdi_media_status, IFDI_MEDIA_STATUS,
    (if_ctx_t ctx, struct ifmediareq *status), (ctx, status))
KOBJ_METHOD(int, ifdi_sysctl_int_delay, IFDI_SYSCTL_INT_DELAY, 0,
    (if_ctx_t ctx, if_int_delay_info_t info), (ctx, info))

/* The framework calls none of these. */
KOBJ_METHOD(uint64_t, ifdi_get_counter, IFDI_GET_COUNTER, 0, (if_ctx_t ctx, ift_counter which), (ctx, which))
KOBJ_METHOD(int, ifdi_reinit_pre, IFDI_REINIT_PRE, ENXIO, (if_ctx_t ctx), (ctx))
KOBJ_METHOD(int, ifdi_reinit_post, IFDI_REINIT_POST, ENXIO, (if_ctx_t ctx), (ctx))
KOBJ_VOID_METHOD(ifdi_crcstrip_set, IFDI_CRCSTRIP_SET, (if_ctx_t ctx, int on, int strip), (ctx, on, strip))
KOBJ_METHOD(int, ifdi_priv_ioctl, IFDI_PRIV_IOCTL, ENOTSUP,
    (if_ctx_t ctx, u_long request, caddr_t data), (ctx, request, data))
KOBJ_METHOD(int, ifdi_i2c_req, IFDI_I2C_REQ, ENOTSUP,
    (if_ctx_t ctx, struct ifi2creq *request), (ctx, request))
KOBJ_VOID_METHOD(ifdi_led_func, IFDI_LED_FUNC, (if_ctx_t ctx, int on), (ctx, on))
KOBJ_VOID_METHOD(ifdi_debug, IFDI_DEBUG, (if_ctx_t ctx), (ctx))
KOBJ_VOID_METHOD(ifdi_vflr_handle, IFDI_VFLR_HANDLE, (if_ctx_t ctx), (ctx))
KOBJ_METHOD(int, ifdi_iov_init, IFDI_IOV_INIT, ENOTSUP,
    (if_ctx_t ctx, uint16_t count, const nvlist_t *settings), (ctx, count, settings))
KOBJ_METHOD(int, ifdi_iov_vf_add, IFDI_IOV_VF_ADD, ENOTSUP,
    (if_ctx_t ctx, uint16_t number, const nvlist_t *settings), (ctx, number, settings))
KOBJ_VOID_METHOD(ifdi_iov_uninit, IFDI_IOV_UNINIT, (if_ctx_t ctx), (ctx))
