. "$SCRIPTS/prelude.sh"
# Files come, change, become executable, become links and go, some of them with their directories.
git config core.hooksPath tools/hooks
for number in $(seq 24); do
  mkdir -p .husky "app$((number % 3))/.idea" tools/hooks
  file=$(echo .husky/{a,b} "app$((number % 3))/.idea/x" tools/hooks/helper .envrc .env.test | cut -d' ' -f$((number % 6 + 1)))
  rm -f "$file"
  case $((number % 5)) in
  0) rm -r "app$((number % 3))" ;;
  1) ln -s "$number" "$file" ;;
  2) put "$file" "$number"; chmod +x "$file" ;;
  *) put "$file" "$number" ;;
  esac
  put f "$number"; commit "$number"
done
git gc -q

# The host looks after each switch, while the run goes on.
coproc rootbound run --hold -- bash -ec 'while read -r id; do git switch -qd "$id"; git status --porcelain; echo done; done' 2>"$OUT/ending"
pid=$COPROC_PID
for id in $(git rev-list main) other $(git rev-list main | sort) main; do
  echo "$id" >&"${COPROC[1]}"
  read -r answer <&"${COPROC[0]}"
  same "$answer" "done"
  eventually prints "" git --no-optional-locks status --porcelain
done
input=${COPROC[1]}
exec {input}>&-
wait "$pid"
holds "$OUT/ending" ""
same "$(waiting)$(in_git)" ""
