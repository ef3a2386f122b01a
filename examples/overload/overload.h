/* The two demonstrations. Each prints a table. */
#ifndef OVERLOAD_OVERLOAD_H
#define OVERLOAD_OVERLOAD_H

void show_policies(void);
void show_shedding(void);

#endif
