#include "throwing.h"

#include <cstdlib>
#include <exception>
#include <memory>
#include <stdexcept>

void throw_exception()
{
	throw std::runtime_error("thrown by the test");
}

bool catches(void (*fn)(), bool *left)
{
	try {
		const std::unique_ptr<bool, void (*)(bool *)> guard(
			left, [](bool *flag) { *flag = true; });

		fn();
	} catch (const std::runtime_error &) {
		return true;
	}
	return false;
}

namespace
{
bool is_handling(int mark)
{
	try {
		throw;
	} catch (int found) {
		return found == mark;
	}
}

struct unwinding {
	int under_way, depth;
	void (*pause)();
	bool right;
};

/* A destructor pauses, and throws again until `depth` exceptions are under way. */
void unwind(unwinding *state)
{
	try {
		const std::unique_ptr<unwinding, void (*)(unwinding *)> guard(
			state, [](unwinding *s) {
				const int under_way = ++s->under_way;

				s->pause();
				if (under_way < s->depth)
					unwind(s);
				s->right = s->right && std::uncaught_exceptions() == under_way;
			});

		throw 0;
	} catch (int) {
	}
}
} // namespace

bool rethrows_its_own(int mark, void (*pause)())
{
	bool right = false;

	try {
		throw int{mark};
	} catch (int) {
		pause();
		try {
			throw int{-mark};
		} catch (int) {
			pause();
			right = is_handling(-mark);
		}
		pause();
		right = right && is_handling(mark);
	}
	return right;
}

bool counts_its_own(int mark, void (*pause)())
{
	unwinding state{0, mark, pause, true};

	unwind(&state);
	return state.right && state.under_way == mark;
}

bool has_no_exception()
{
	return !std::current_exception() && std::uncaught_exceptions() == 0;
}

void pass_on_terminate()
{
	std::set_terminate(
		[] { std::_Exit(std::current_exception() ? EXIT_SUCCESS : EXIT_FAILURE); });
}
