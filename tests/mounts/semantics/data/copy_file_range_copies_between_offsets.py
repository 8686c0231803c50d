import os

from prelude import SRC, read, same, write

content = os.urandom(300000)
write("from", content)
write("to", b"-" * 20)
source, destination = os.open("from", os.O_RDONLY), os.open("to", os.O_RDWR)
same(os.pread(destination, 20, 0), b"-" * 20)
done = 0
while copied := os.copy_file_range(source, destination, 1 << 20, 100 + done, 10 + done):
    done += copied
same(os.pread(destination, 1 << 20, 0), b"-" * 10 + content[100:])
os.close(destination)
same(read(f"{SRC}/to"), b"-" * 10 + content[100:])
