ringpool-cp(1)

# NAME

ringpool-cp - copy files through io_uring

# SYNOPSIS

*ringpool-cp* [_option_]... _SRC_ _DST_++
*ringpool-cp* [_option_]... _SRC_... _DIRECTORY_

# DESCRIPTION

Copies files with many reads and writes in flight, and with *-r* many files at
once. The arguments mean what they do to *cp*(1).

A copy gets its name only when it is complete. After an error, a signal or
*kill -9*, each regular target is either whole or as it was. Holes stay holes.
A new file has the source's permission bits, less the umask.

If standard error is a terminal, it shows the rate and the time left.

# OPTIONS

*-r*, *-R*, *--recursive*
	Copy directories. Symbolic links, pipes, sockets and devices are made
	anew instead of read.

*-v*, *--verbose*
	Name each copy on standard output.

*--depth* _N_
	Reads and writes in flight per worker, from 1 to 1024. The default is 16.
	Pipes and devices have one at a time.

*--block-size* _SIZE_
	Bytes in each, such as *64k* or *1M*. The default is 256K. Each worker
	has _N_ times _SIZE_ of buffers, 256M at most. There are two workers to a
	CPU, up to 16.

*--sync*
	Flush each file to storage before it gets its name, and each directory
	afterwards. Without it, a power cut can leave a file incomplete.

*-h*, *--help*, *--version*
	Show the options, or the version.

# EXIT STATUS

0 if everything was copied, else 1. An error names the path and the cause, and
the other files are still copied. SIGINT, SIGTERM and SIGHUP stop the copy, and
the program then ends by that signal.

# DIFFERENCES FROM CP

- An existing regular target is replaced, not overwritten. Its directory must be
  writable and have room for both versions, and its other hard links keep the
  old contents. It keeps its mode and, as far as the caller may set them, its
  owner, group and extended attributes.
- A regular file behind _/dev/stdout_ or _/dev/fd/N_ is appended to, and cut
  back if the copy fails. *kill -9* leaves what was appended.
- Data is always copied, never shared by a reflink.

# FILES

_.ringpool-cp-\*.partial_
	A copy's name just before it replaces a target, and while it is written
	on a file system without O_TMPFILE, such as NFS. One that a kill left
	behind can be removed.

# LIMITS

A directory's path is at most 4095 bytes.

# SEE ALSO

*cp*(1), *io_uring*(7)
