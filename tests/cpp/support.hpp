/* The harness for C++, whose own header is for C only; and what both suites use. */
#ifndef SUPPORT_HPP
#define SUPPORT_HPP

#include <ringpool.hpp>

#include <atomic>
#include <check.h>
#include <sys/socket.h>
#include <unistd.h>

extern "C" {
void register_test(const TTest *test, int runs);
void require_eq_at(int64_t actual, int64_t expected, const char *what, const char *file, int line);
void require_text_at(const char *text, const char *part, const char *file, int line);
uint64_t now_ns(void);
void await_again(uint64_t start, const char *what, const char *file, int line);
}

using namespace std::chrono_literals;

#define TEST_EACH(name, index, runs)                                         \
	static void name(int);                                               \
	__attribute__((constructor)) static void register_##name()           \
	{                                                                    \
		static const TTest test = {#name, name, __FILE__, __LINE__}; \
		register_test(&test, runs);                                  \
	}                                                                    \
	static void name(int index) /* NOLINT(bugprone-macro-parentheses) */

#define TEST(name) TEST_EACH(name, , 1)

#define require_eq(actual, expected) require_eq_at(actual, expected, #actual, __FILE__, __LINE__)
#define require(...) require_eq_at(bool(__VA_ARGS__), true, #__VA_ARGS__, __FILE__, __LINE__)
#define require_text(text, part) require_text_at(text, part, __FILE__, __LINE__)

#define require_error(statement, expected)                                       \
	do {                                                                     \
		int thrown = 0;                                                  \
		try {                                                            \
			static_cast<void>(statement);                            \
		} catch (const std::system_error &error) {                       \
			thrown = error.code().value();                           \
		}                                                                \
		require_eq_at(thrown, expected, #statement, __FILE__, __LINE__); \
	} while (0)

#define AWAIT(condition)                                           \
	for (const uint64_t await_start = now_ns(); !(condition);) \
	await_again(await_start, #condition, __FILE__, __LINE__)

/* A capture that can only be moved. `alive` counts those that have not been. */
class token
{
public:
	static inline std::atomic<int> alive;

	token() noexcept
	{
		alive++;
	}

	token(token &&other) noexcept : owns_(std::exchange(other.owns_, false))
	{
	}

	~token()
	{
		alive -= owns_;
	}

private:
	bool owns_ = true;
};

/* Most tests share this one function, since each type of function is slow to compile. */
struct counted {
	static inline std::atomic<int> runs;

	token operator()() const
	{
		runs++;
		return {};
	}

	token capture;
};

inline rp::options one_worker(uint32_t queue, ringpool_policy_kind policy = RINGPOOL_REJECT)
{
	rp::options options;

	options.tasks.core_workers = options.tasks.max_workers = 1;
	options.tasks.queue_limit = queue;
	options.tasks.policy.kind = policy;
	return options;
}

/* Holds a task worker until it is opened or destroyed. */
class blocker
{
public:
	explicit blocker(const rp::pool &pool)
	{
		ringpool_prep_task(&job_, hold, this);
		require_eq(ringpool_submit(pool.get(), &job_, nullptr), 0);
		AWAIT(holding_);
	}

	~blocker()
	{
		open();
	}

	void open()
	{
		open_ = true;
		require_eq(ringpool_wait(&job_, RINGPOOL_FOREVER), 0);
	}

private:
	static int64_t hold(void *arg)
	{
		auto *const self = static_cast<blocker *>(arg);

		self->holding_ = true;
		AWAIT(self->open_);
		return 0;
	}

	ringpool_job job_{};
	std::atomic<bool> holding_{false}, open_{false};
};

struct socket_pair {
	socket_pair()
	{
		require_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, fds), 0);
	}

	~socket_pair()
	{
		close(fds[0]);
		close(fds[1]);
	}

	int fds[2] = {-1, -1};
};

/* Makes std::terminate() end the test with success. */
inline void pass_on_terminate()
{
	std::set_terminate([] { _exit(EXIT_SUCCESS); });
}

#endif
