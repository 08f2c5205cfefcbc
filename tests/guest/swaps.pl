# Holds 150 MB, and has each 10 MB swapped out before it takes the next. The numbers are those of Linux on x86-64.
use strict;
use constant {MMAP => 9, MADVISE => 28, READ_WRITE => 3, PRIVATE_ANONYMOUS_POPULATED => 0x8022, PAGEOUT => 21};

my $size = 10 << 20;
for (1 .. 15) {
    my $address = syscall(MMAP, 0, $size, READ_WRITE, PRIVATE_ANONYMOUS_POPULATED, -1, 0);
    syscall(MADVISE, $address, $size, PAGEOUT) == 0 or die "cannot swap: $!";
}
sleep 2;
open(my $status, '<', '/proc/self/status') or die $!;
my ($swapped) = join('', <$status>) =~ /VmSwap:\s*(\d+)/;
$swapped > 100 << 10 or die "only $swapped kB were swapped out";
