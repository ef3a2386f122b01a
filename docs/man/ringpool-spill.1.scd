ringpool-spill(1)

# NAME

ringpool-spill - inspect and change a store of durable jobs

# SYNOPSIS

*ringpool-spill* [_STORE_] *stats*++
*ringpool-spill* [_STORE_] *list* [_STATE_]... [*--handler* _NAME_] [*--limit* _N_]++
*ringpool-spill* [_STORE_] *show* _ID_ [*--payload*]++
*ringpool-spill* [_STORE_] *submit* _HANDLER_ [_PAYLOAD_] [*--delay* _TIME_]++
*ringpool-spill* [_STORE_] *requeue* _ID_... | *--all*++
*ringpool-spill* [_STORE_] *remove* _ID_...

# DESCRIPTION

Works on the jobs that programs keep with *ringpool-spill*(3), also while those
programs run them. It runs no job itself. *stats*, *list* and *show* change
nothing, and only *submit* makes a store that is missing.

_STORE_ is the address that the programs open:

```
sqlite:PATH
redis://[[USER:]PASSWORD@]HOST[:PORT][/DATABASE][/STREAM]
mysql://USER[:PASSWORD]@HOST[:PORT]/DATABASE[/QUEUE]
```

A SQLite store that a program has open can be changed only if that program has
set *RINGPOOL_SPILL_SHARED*.

A job is in one of four states:

*due*
	It waits for a consumer. A delayed job is due once its time has come.

*claimed*
	A consumer is running it, or is about to. If that consumer dies, the job
	stays claimed until another takes it over.

*delayed*
	It waits for its time, after *--delay* or a failed attempt.

*set_aside*
	It does not run until it is requeued. It used up its attempts, its handler
	gave up, or no consumer had its handler. *list* also takes *aside* and
	*set-aside*.

# COMMANDS

*stats*
	Count the jobs in each state, and say for how long the oldest due job has
	been due.

*list* [_STATE_]...
	Print a line for each job in those states, or in any: its id, state,
	handler, attempts, last error, time until it is due, size in bytes, and
	the start of its payload. Only the last column can hold a space, and only
	a terminal gets a heading.

	Jobs are read in batches, so a store of any size can be listed. A job
	that changes its state meanwhile may be missed, or listed twice.

*show* _ID_
	Print one job, with its last error in words and its whole payload.

*submit* _HANDLER_ [_PAYLOAD_]
	Store a job, and print its id once it is committed. Without _PAYLOAD_, or
	with *-*, the payload is all of standard input, up to 16 MiB. _HANDLER_
	has 1 to 63 bytes. The programs' _max_backlog_ does not apply.

*requeue* _ID_...
	Make jobs that are set aside due again, with no attempts made.

*remove* _ID_...
	Delete jobs, unless they are claimed.

*requeue* and *remove* name each job that they refuse, and go on with the others.

# OPTIONS

Options may stand anywhere. *--* ends them, for a payload that begins with *-*.

*--handler* _NAME_
	List only the jobs of this handler.

*--limit* _N_
	List at most _N_ jobs.

*--payload*
	Show only the payload. A file or a pipe gets its exact bytes.

*--delay* _TIME_
	Do not start the job before this time has passed, such as *500ms*, *30s*,
	*5m*, *1h30m*, *1.5h* or *2d*. A lone number is seconds. At most *365d*.

*--all*
	Requeue every job that is set aside.

*--json*
	Answer in JSON.

*-h*, *--help*, *--version*
	Show the options, or the version.

# ESCAPES

In names and payloads, a backslash, a control character, an invisible or
bidirectional mark, and a byte that is not UTF-8 are printed as *\\\\*, *\\n*,
*\\r*, *\\t* or *\\xHH*. If the locale is not UTF-8, so is all that is not ASCII.

# JSON

Each command prints one value, in ASCII. Errors go to standard error as text.

```
stats    {"due": 2, "claimed": 0, "delayed": 1, "set_aside": 1,
          "oldest_due_ms": 1500}
show     {"id": "81", "state": "set_aside", "handler": "mail",
          "attempts": 10, "error": -111,
          "error_text": "Connection refused", "due_in_ms": 0,
          "size": 5, "payload": "hello"}
list     an array of those, with each job on a line of its own
submit   {"id": "81"}
requeue  {"refused": [{"id": "82", "state": "due"}], "requeued": 1}
remove   {"refused": [{"id": "83", "state": "missing"}], "removed": 1}
```

Ids are strings, since they exceed 2^53. If a payload or a name is not UTF-8,
*payload_base64* or *handler_base64* stands in its place. If *error* is 0,
*error_text* is null. A listing that the store interrupts is still valid JSON,
so check the exit status.

# ENVIRONMENT

*RINGPOOL_SPILL_STORE*
	The store, if _STORE_ is left out. Prefer it for an address with a
	password, since other users can see a command line. With it, an argument
	that begins like a store's address is refused as a misplaced _STORE_.

No message quotes the address or any other argument but an id.

# EXIT STATUS

*0*
	Done.

*1*
	The store is missing, cannot be opened or failed, or standard input could
	not be read. If a connection broke, a change may have been made all the
	same; *submit* names the id to look for.

*2*
	The command line is wrong, or the payload is too large. Nothing was done.

*3*
	There is no such job. A job that has succeeded is no longer stored.

*4*
	A job is claimed and cannot be removed, or is not set aside and cannot be
	requeued. This takes precedence over 3.

*5*
	Standard output could not be written. Any change was made, and *submit*
	names the id on standard error. The other commands end by SIGPIPE if their
	reader has gone.

# EXAMPLES

Send a reminder in two hours:

```
export RINGPOOL_SPILL_STORE=sqlite:jobs.db
ringpool-spill submit remind '{"user": 7}' --delay 2h
```

Requeue one handler's jobs, after a fix:

```
ringpool-spill list set_aside --handler mail | cut -d' ' -f1 |
    xargs -r ringpool-spill requeue
```

Submit a corrected copy of a job:

```
ringpool-spill show 81 --payload | sed s/exmaple/example/ |
    ringpool-spill submit mail && ringpool-spill remove 81
```

# SEE ALSO

*ringpool-spill*(3), *ringpool*(7), and _share/doc/ringpool/spill.md_
