/* USDT probes, of the provider "ringpool". Each is a nop until a tracer attaches. */
#pragma once

#ifdef RINGPOOL_USDT
#define SDT_USE_VARIADIC
#include <sys/sdt.h>
#define PROBE(...) STAP_PROBEV(ringpool, __VA_ARGS__)
#else
#define PROBE(name, first, ...) ((void)(first))
#endif
