/* More work than a pool can do: first all at once, and then as a steady flow. */
#include "overload.h"

#include <stdio.h>
#include <stdlib.h>

int main(void)
{
	setvbuf(stdout, NULL, _IOLBF, 0);
	show_policies();
	putchar('\n');
	show_shedding();
	return EXIT_SUCCESS;
}
