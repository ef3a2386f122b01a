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

void pass_on_terminate()
{
	std::set_terminate(
		[] { std::_Exit(std::current_exception() ? EXIT_SUCCESS : EXIT_FAILURE); });
}
