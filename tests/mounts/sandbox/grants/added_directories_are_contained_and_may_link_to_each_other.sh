. "$SCRIPTS/prelude.sh"

mkdir ../lib ../docs; echo text >../docs/page; echo secret | tee ../lib/.env ../docs/a.hidden
inside --add ../lib --add-ro ../docs --hide '*.hidden' '
    echo code >../lib/f
    refused EROFS touch ../docs/f
    absent ../lib/.env ../docs/a.hidden
    ln -s ../lib/f relative; ln -s "$SCRATCH/docs" absolute; ln -s ../src/relative ../lib/back
    holds relative code; holds absolute/page text; holds ../lib/back code
    refused EPERM ln -s ../out/canary ../lib/escape
    refused EPERM ln -s absolute/../out/canary escape'
holds ../lib/back code
inside --read-only --add ../lib 'refused EROFS touch f; touch ../lib/g'
