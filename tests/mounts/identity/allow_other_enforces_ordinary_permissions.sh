. "$SCRIPTS/prelude.sh"

mkdir -m 1777 sticky
mkdir -m 700 closed
touch closed/f
as_uid 1001 sh -ec 'umask 077; echo private >sticky/f'
prints private as_uid 1001 cat sticky/f
refused EACCES as_uid 1002 cat sticky/f
refused EACCES as_uid 1002 stat closed/f
refused EACCES as_uid 1002 touch new
refused EPERM as_uid 1002 unlink sticky/f
refused EPERM as_uid 1002 chmod 666 sticky/f
refused EPERM as_uid 1001 chown 1002 sticky/f
chown 1002:2002 sticky/f
prints 1002:2002 stat -c %u:%g "$SRC"/sticky/f
prints private as_uid 1002 cat sticky/f
