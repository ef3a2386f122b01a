/**
 * ringpool for C++17, in namespace rp: owning handles, lambdas, futures and std::chrono times, and
 * under C++20 co_await. It is only headers, and each handle's get() leads to the rest of the C API.
 *
 * What carries a value throws std::system_error, with the errno that the C call documents. IO gives
 * a result or -errno, as in C.
 *
 * No exception unwinds through the library. One that leaves a function goes to whoever waits for
 * its result, or if it can have no result, ends in std::terminate(). So does pthread_exit().
 */
#ifndef RINGPOOL_HPP
#define RINGPOOL_HPP

#include <ringpool.h>

#include <ringpool/calls.hpp>
#include <ringpool/coroutine.hpp>
#include <ringpool/future.hpp>
#include <ringpool/handles.hpp>
#include <ringpool/job.hpp>
#include <ringpool/pool.hpp>
#include <ringpool/time.hpp>

#endif
