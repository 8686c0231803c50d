. "$SCRIPTS/prelude.sh"

redirect() { python3 -c 'import os, sys; os.setxattr(sys.argv[1], "trusted.overlay.redirect", sys.argv[2].encode())' "$OVER/upper/public" "$1"; }
python3 -c 'import os, sys; [os.removexattr(sys.argv[1], n) for n in os.listxattr(sys.argv[1])]' "$OVER/upper/public"
redirect /private
declines "refused: public/f: it would show the hidden private/f" --force
rootbound apply "$OVER" harmless; absent public "$OVER/upper/public/f"
keeps exits 3 rootbound apply "$OVER" private; absent "$OVER/upper/public/f"
redirect /../out
declines "refused: public" --force
redirect /link
rootbound apply "$OVER"
prints "" ls public
