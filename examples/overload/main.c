/* More work than a pool can do: first all at once, and then as a steady flow. */
#include "demo.h"
#include "overload.h"

#include <stdlib.h>

int main(void)
{
	show_policies();
	say("\n");
	show_shedding();
	return EXIT_SUCCESS;
}
