. "$SCRIPTS/prelude.sh"

mkdir -p free prepared/bin
put prepared/bin/run x
put prepared/token x
for dir in a a/b p p/q; do
    refused EPERM rename2 $dir moved
    refused EPERM rename2 $dir free EXCHANGE
    refused EPERM rename2 free $dir EXCHANGE
done
for place in new other; do
    refused EPERM rename2 prepared $place
    mkdir $place
    refused EPERM rename2 prepared $place
    refused EPERM rename2 $place prepared EXCHANGE
done
refused EPERM rename2 prepared/bin new/bin
rename2 prepared elsewhere
rename2 free new EXCHANGE
