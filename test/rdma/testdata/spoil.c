// An LD_AUDIT library that spoils one argument of ibv_modify_qp, so that the real library and kernel do the failing.
//
//   SPOIL=RTR:n  the nth move to RTR has no global route, which RoCE refuses
//   SPOIL=RTS:n  the nth move to RTS has a timeout that is out of range
//   SPOIL=retry  every queue pair retries without end, so that a lost packet gives no completion
#define _GNU_SOURCE
#include <infiniband/verbs.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int (*realModify)(struct ibv_qp *, struct ibv_qp_attr *, int);
static int spoiledRTR, spoiledRTS, endlessRetries;

static int modify(struct ibv_qp *pair, struct ibv_qp_attr *attributes, int mask) {
  if (attributes->qp_state == IBV_QPS_RTR && --spoiledRTR == 0) attributes->ah_attr.is_global = 0;
  if (attributes->qp_state == IBV_QPS_RTS && --spoiledRTS == 0) attributes->timeout = 32;
  if (attributes->qp_state == IBV_QPS_RTS && endlessRetries) attributes->retry_cnt = 7;
  return realModify(pair, attributes, mask);
}

unsigned la_version(unsigned version) {
  const char *spoil = getenv("SPOIL");
  sscanf(spoil, "RTR:%d", &spoiledRTR);
  sscanf(spoil, "RTS:%d", &spoiledRTS);
  endlessRetries = strcmp(spoil, "retry") == 0;
  return version;
}

unsigned la_objopen(struct link_map *object, Lmid_t space, uintptr_t *cookie) {
  return strstr(object->l_name, "libibverbs.so") ? LA_FLG_BINDTO : 0;
}

uintptr_t la_symbind64(Elf64_Sym *symbol, unsigned index, uintptr_t *from, uintptr_t *to, unsigned *flags, const char *name) {
  if (!(*flags & LA_SYMB_DLSYM) || strcmp(name, "ibv_modify_qp") != 0) return symbol->st_value;
  realModify = (void *)symbol->st_value;
  return (uintptr_t)modify;
}
