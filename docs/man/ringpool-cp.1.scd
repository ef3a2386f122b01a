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
*kill -9*, each regular target is either whole or as it was, unless it has to be
written in place. Holes stay holes. A new file has the source's permission bits,
less the umask, unless its mode is preserved.

If standard error is a terminal, it shows the rate and the time left.

# OPTIONS

*-a*, *--archive*
	The same as *-dR --preserve=all*, but silent about extended attributes
	that cannot be set.

*-d*
	The same as *-P --preserve=links*.

*-f*, *--force*
	Replace a target that cannot be opened for writing.

*-n*, *--no-clobber*
	Leave existing files alone, even with *-f*, and even those that appear
	during the copy. That is not a failure. Directories are still entered.

*-p*
	The same as *--preserve=mode,ownership,timestamps*.

*--preserve*[=_LIST_], *--no-preserve*=_LIST_
	Keep, or do not keep, the attributes in a list with commas. Without a
	list, the same as *-p*. The last option that covers an attribute decides.

*-P*, *--no-dereference*
	Copy symbolic links as links.

*-r*, *-R*, *--recursive*
	Copy directories. Symbolic links, pipes, sockets and devices are made
	anew instead of read.

*-T*, *--no-target-directory*
	Copy to _DST_ itself, even if it is a directory.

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

# ATTRIBUTES

*mode*
	Permissions, set-ID and sticky bits, and access control lists. A
	directory whose source has none of those three bits keeps its own.
	*--no-preserve=mode* gives new files 0666 and directories 0777, less the
	umask.

*ownership*
	The user and the group. A caller other than root keeps what it may,
	without an error. If either is lost, so are the set-ID and sticky bits.

*timestamps*
	The times of modification and of access, to the nanosecond, as they were
	before the source was read.

*links*
	Names of one source become hard links to one copy, across all the
	arguments. This takes memory for each source with several names. A target
	that has other links is parted from them. If it cannot be, that is an
	error, unless it is a mount point.

*xattr*
	Extended attributes, file capabilities and SELinux labels among them. One
	that cannot be set is an error if *xattr* was named, and a warning under
	*all*.

*all*
	All of these.

A file whose attributes cannot be preserved is still copied.

# WRITING IN PLACE

A file that can be written but not renamed over is written in place. That is a
mount point, such as a file bind-mounted into a container; a file in a directory
that is read-only to the caller; or another user's file in a sticky directory.

Room is reserved first where the file system can do that, and the file is cut to
length last, so a full disk or an unreadable source leaves it as it was. Only a
source with holes has it emptied first. An error or a signal in the middle
leaves a mixture of old and new, and a message says so.

# EXIT STATUS

0 if everything was copied, else 1. An error names the path and the cause, and
the other files are still copied. SIGINT, SIGTERM and SIGHUP stop the copy, and
the program then ends by that signal.

# DIFFERENCES FROM CP

The reference is GNU cp 9.1.

- An existing regular target is replaced, not overwritten, if it can be. That
  modifies its directory, which must have room for both versions, and its other
  hard links keep the old contents. Where the source's are not preserved, it
  keeps its mode and, as far as the caller may read and set them, its owner,
  group and extended attributes.
- *-f* removes nothing until the new file is complete.
- Where failing to preserve an owner is an error, the other attributes are still
  preserved, but a group other than the source's may do no more than others.
- A pipe or a device that is written to keeps its own attributes.
- Where a hard link cannot be made, that is an error, but the file is copied.
  Where the first name was copied through a symbolic link, the others are linked
  to the file, and not to that link.
- Once a later source has replaced a name of a copy, further names of the
  earlier source are linked to a new copy.
- A symbolic link is not copied onto another name of itself: that is an error.
- A directory that cannot be listed is not made. Of one that would be copied
  into itself, nothing is copied.
- Where nothing is preserved, the umask does not narrow what a default access
  control list gives a new directory.
- *--preserve=context* is refused, as by cp without SELinux. _/etc/xattr.conf_
  is not read: *xattr* leaves out only _security.evm_ and access control lists.
- There is no *-i*, *-u*, *-l*, *-s*, *-t*, *-x*, *-H*, *-L* or *--backup*, nor
  any other option that this page does not list.
- A regular file behind _/dev/stdout_ or _/dev/fd/N_ is appended to, and cut
  back if the copy fails. *kill -9* leaves what was appended.
- Data is always copied, never shared by a reflink.

# FILES

_.ringpool-cp-\*.partial_
	A copy's name just before it replaces a target, and while it is written
	on a file system without O_TMPFILE, such as NFS. One that a kill left
	behind can be removed.

# LIMITS

A directory's path is at most 4095 bytes. So is that of a link, a pipe, a socket
or a device whose attributes are preserved, and of a hard link's first name.

# SEE ALSO

*cp*(1), *io_uring*(7)
