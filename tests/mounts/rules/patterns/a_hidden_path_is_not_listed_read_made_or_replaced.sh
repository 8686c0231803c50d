. "$SCRIPTS/prelude.sh"

prints ./ok.secret find . -type f
for path in d/a.secret $'d/\n\xff.secret' vault vault/in/f; do
    refused ENOENT stat "$path"
    refused ENOENT cat "$path"
    refused ENOENT rm -r "$path"
done
put plain x
for path in d/a.secret new.secret; do
    refused EACCES put $path x
    refused EACCES mkdir $path
    refused EACCES mkfifo $path
    refused EACCES ln plain $path
    refused EACCES ln -s plain $path
    refused EACCES rename2 plain $path
done
refused EACCES mkdir vault
fails rmdir d
