#include "io/stacks.h"

#include "os/last_error.h"

#include <sys/mman.h>

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#endif
#ifndef MADV_GUARD_INSTALL
#define MADV_GUARD_INSTALL 102 /* Linux 6.13 */
#endif

/* One page would not do, since a function's frame can reach past it. */
#define GUARD_SIZE ((size_t)64 << 10)

/* A slab has as many stacks as fit, but at least one. */
#define STACK_SLAB_SIZE ((size_t)16 << 20)

#define AGE_EVERY (500 * MILLISECOND)
#define COOL_AT_ONCE 256 /* in one of the supervisor's turns */

/* It lies in its own mapping, above the stacks. On the heap it would outlast a burst. */
struct stack_slab {
	struct shelf *shelf;
	void *base;
	size_t size;
	unsigned count;
	unsigned cold; /* the shelf's lock */
	struct stack stacks[];
};

static struct stack *stack_of(struct list *link)
{
	return container_of(link, struct stack, link);
}

void stacks_init(struct stacks *stacks, size_t size)
{
	const size_t page = (size_t)sysconf(_SC_PAGESIZE);

	stacks->size = (size + page - 1) / page * page;
	stacks->age_at = NEVER;
	list_init(&stacks->cooling);
	for (struct shelf *shelf = stacks->shelves; shelf < stacks->shelves + STRIPES; shelf++) {
		list_init(&shelf->fresh);
		list_init(&shelf->stale);
		list_init(&shelf->cold);
	}
}

/* Push, then look. Pairs with stop-then-look in age_shelves(). */
void stack_return(struct ringpool *pool, struct stack *stack)
{
	struct stacks *const stacks = pool->stacks;

	intake_push(&stack->slab->shelf->returned, &stack->link);
	if (unlikely(!atomic_load(&stacks->watched)) && !atomic_exchange(&stacks->watched, true))
		pool_call_supervisor(pool);
}

/* Returns one of its stacks, and shelves the others. */
NOINLINE static struct stack *map_stacks(struct ringpool *pool, struct shelf *shelf)
{
	const size_t stride = GUARD_SIZE + pool->stacks->size;
	const unsigned count = (unsigned)max_u64(STACK_SLAB_SIZE / stride, 1);
	const size_t size =
		count * stride + sizeof(struct stack_slab) + count * sizeof(struct stack);
	char *const base = mmap(NULL, size, PROT_READ | PROT_WRITE,
				MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);

	if (base == MAP_FAILED)
		return NULL;
	madvise(base, size, MADV_NOHUGEPAGE); /* or one touch would take 2 MiB */

	struct stack_slab *const slab = (struct stack_slab *)(base + count * stride);

	*slab = (struct stack_slab){shelf, base, size, count, 0};
	for (unsigned i = 0; i < count; i++) {
		slab->stacks[i] = (struct stack){
			.slab = slab,
			.bounds = {(uintptr_t)base + i * stride + GUARD_SIZE, pool->stacks->size},
		};
		if (i + 1 < count)
			stack_return(pool, &slab->stacks[i]);
	}
	return &slab->stacks[count - 1];
}

static void unmap_stacks(struct stack_slab *slab)
{
	for (struct stack *stack = slab->stacks; stack < slab->stacks + slab->count; stack++)
		if (stack->guarded)
			context_unregister_stack(&stack->registration, stack->bounds);
	munmap(slab->base, slab->size);
}

/* An emulator may accept advice that it does not know, so the first marker is put to the test. */
static bool install_marker(struct stacks *stacks, void *guard)
{
	if (madvise(guard, GUARD_SIZE, MADV_GUARD_INSTALL))
		return false;
	if (load_relaxed(&stacks->markers_work))
		return true;
	if (!madvise(guard, GUARD_SIZE, MADV_POPULATE_READ) || errno != EFAULT)
		return false;
	store_relaxed(&stacks->markers_work, true);
	return true;
}

static bool install_guard(struct stacks *stacks, struct stack *stack)
{
	void *const guard = (void *)(stack->bounds.low - GUARD_SIZE);

	if (!install_marker(stacks, guard) && mprotect(guard, GUARD_SIZE, PROT_NONE))
		return false;
	stack->guarded = true;
	context_register_stack(&stack->registration, stack->bounds);
	return true;
}

/* The one that was used last, which is the most likely to be in the cache. */
static ALWAYS_INLINE struct stack *take_from_shelf(struct shelf *shelf)
{
	if (!lock_take_or_skip(&shelf->lock))
		return NULL;
	intake_drain(&shelf->returned, &shelf->fresh);

	const struct list *const list = !list_is_empty(&shelf->fresh)   ? &shelf->fresh
					: !list_is_empty(&shelf->stale) ? &shelf->stale
									: &shelf->cold;
	struct stack *const stack = list_is_empty(list) ? NULL : stack_of(list->prev);

	if (stack) {
		list_remove(&stack->link);
		if (list == &shelf->cold)
			stack->slab->cold--;
	}
	lock_release(&shelf->lock);
	return stack;
}

/* Returns a stack that has its guard, or NULL. */
static struct stack *with_guard(struct ringpool *pool, struct stack *stack)
{
	if (!stack || stack->guarded || install_guard(pool->stacks, stack))
		return stack;
	stack_return(pool, stack);
	return NULL;
}

/* `stack` is what the caller's shelf gave: none, or one that has never been used. */
NOINLINE static struct stack *take_new_stack(struct ringpool *pool, struct shelf *shelf,
					     struct stack *stack)
{
	if (!stack)
		stack = map_stacks(pool, shelf);

	const bool is_mapped = stack;

	if (with_guard(pool, stack))
		return stack;
	stripe_set_for_each (number, &pool->used_stripes)
		if ((stack = with_guard(pool, take_from_shelf(&pool->stacks->shelves[number]))))
			return stack;
	if (is_mapped)
		error_say(-ENOMEM, "out of mappings for the guards of fibers' stacks: raise the "
				   "sysctl vm.max_map_count, or use Linux 6.13 or later");
	else
		error_say(-ENOMEM,
			  "out of memory, address space or mappings for fibers' stacks: lower "
			  "fiber_stack_size, or raise the limit (RLIMIT_AS, RLIMIT_DATA, the "
			  "sysctls vm.overcommit_memory and vm.max_map_count)");
	return NULL;
}

struct stack *stack_take(struct ringpool *pool)
{
	struct shelf *const shelf = &pool->stacks->shelves[self_stripe(pool)];
	struct stack *const stack = take_from_shelf(shelf);

	return likely(stack && stack->guarded) ? stack : take_new_stack(pool, shelf, stack);
}

/* The caller has the shelf's lock. Returns true if the slab is all cold, and has left the shelf. */
static bool shelve_as_cold(struct stack *stack)
{
	struct stack_slab *const slab = stack->slab;

	list_append(&slab->shelf->cold, &stack->link);
	if (++slab->cold < slab->count)
		return false;
	for (unsigned i = 0; i < slab->count; i++)
		list_remove(&slab->stacks[i].link);
	return true;
}

/* Guards outlast MADV_DONTNEED. False if a thread of the host's has the shelf's lock. */
static bool cool_next(struct stacks *stacks)
{
	struct stack *const stack = stack_of(stacks->cooling.next);
	struct stack_slab *const slab = stack->slab;

	if (stack->guarded)
		madvise((void *)stack->bounds.low, stack->bounds.size, MADV_DONTNEED);
	if (!lock_take_or_skip(&slab->shelf->lock))
		return false;
	list_remove(&stack->link);

	const bool is_last = shelve_as_cold(stack);

	lock_release(&slab->shelf->lock);
	if (is_last)
		unmap_stacks(slab);
	return true;
}

/* Returns whether it has stacks that are still to age. */
static bool age_shelf(struct shelf *shelf, struct list *cooling)
{
	if (!lock_take_or_skip(&shelf->lock))
		return true;
	intake_drain(&shelf->returned, &shelf->fresh);
	list_splice(cooling, &shelf->stale);
	list_splice(&shelf->stale, &shelf->fresh);

	const bool has_more = !list_is_empty(&shelf->stale);

	lock_release(&shelf->lock);
	return has_more;
}

/* Stop watching, then look. Pairs with push-then-look in stack_return(). */
static void age_shelves(struct stacks *stacks)
{
	bool has_more = false;

	atomic_store(&stacks->watched, false);
	for (struct shelf *shelf = stacks->shelves; shelf < stacks->shelves + STRIPES; shelf++)
		has_more |= age_shelf(shelf, &stacks->cooling);
	if (has_more)
		atomic_store(&stacks->watched, true);
}

uint64_t stacks_supervise(struct stacks *stacks)
{
	if (deadline_passed(stacks->age_at)) {
		age_shelves(stacks);
		stacks->age_at = NEVER;
	}
	if (stacks->age_at == NEVER && atomic_load(&stacks->watched))
		stacks->age_at = deadline_after(AGE_EVERY);
	for (unsigned n = 0; !list_is_empty(&stacks->cooling); n++)
		if (n == COOL_AT_ONCE || !cool_next(stacks))
			return deadline_after(n == COOL_AT_ONCE ? 0 : TRY_AGAIN_IN);
	return stacks->age_at;
}

void stacks_destroy(struct stacks *stacks)
{
	for (struct shelf *shelf = stacks->shelves; shelf < stacks->shelves + STRIPES; shelf++) {
		intake_drain(&shelf->returned, &stacks->cooling);
		list_splice(&stacks->cooling, &shelf->fresh);
		list_splice(&stacks->cooling, &shelf->stale);
	}
	for (struct list *link; (link = list_pop(&stacks->cooling));)
		if (shelve_as_cold(stack_of(link)))
			unmap_stacks(stack_of(link)->slab);
}
