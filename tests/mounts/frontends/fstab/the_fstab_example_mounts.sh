. "$SCRIPTS/prelude.sh"

fstab=$SCRATCH/example/fstab
touch /srv/project/{.env,data.sqlite}
mkdir /mnt/project /mnt/review
mount --all --fstab "$fstab"
mount --all --fstab "$fstab"
prints $'/srv/project /mnt/project\n/srv/project /mnt/review' \
    findmnt --types fuse.rootbound --raw --noheadings --output SOURCE,TARGET
as_uid 1234 touch /mnt/project/f
prints 1234 stat -c %u /srv/project/f
prints f ls -A /mnt/project
refused EROFS rm /mnt/review/f
umount /mnt/project /mnt/review
