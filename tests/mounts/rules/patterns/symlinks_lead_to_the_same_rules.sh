. "$SCRIPTS/prelude.sh"

ln -s conf/token relative
ln -s "$SRC/conf/token" absolute
ln -s conf other
for path in old relative absolute other/token; do
    refused ENOENT cat $path
    refused EACCES put $path x
done
refused EPERM put other/kept x

# The host would follow these from a protected path to a free one.
mkdir free
refused EPERM ln -s free later
ln -s free prepared
refused EPERM rename2 prepared later
