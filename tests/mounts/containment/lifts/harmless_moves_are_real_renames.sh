. "$SCRIPTS/prelude.sh"

mkdir -p a/b/pkg/bin a/b/spare x
put a/b/pkg/tool inside
ln -s ../tool a/b/pkg/bin/l
ln -s ../../sibling a/b/pkg/near
inode=$(stat -c %i a/b/pkg)
rename2 a/b/pkg a/pkg
rename2 a/pkg x/pkg
rename2 x/pkg a/b/spare EXCHANGE
rename2 a renamed
prints "$inode" stat -c %i renamed/b/spare
holds renamed/b/spare/bin/l inside
rename2 renamed/b/spare/bin/l x/l
ln -P x/l renamed/l
prints ../tool readlink renamed/l
