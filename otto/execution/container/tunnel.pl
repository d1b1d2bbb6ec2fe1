# The container's end of ContainerTunnel in tunnel.py. It listens on the container's loopback, and carries
# every connection over stdin and stdout. Its first line gives the port, and frames follow.
# A frame is a connection's number, a length and that many bytes. An empty frame ends the connection.
use strict;
use IO::Socket::INET;
use IO::Select;

$SIG{PIPE} = 'IGNORE';
$| = 1;
binmode STDIN;
binmode STDOUT;
my $listener = IO::Socket::INET->new(LocalAddr => '127.0.0.1', Listen => 128) or die "can't listen: $!\n";
my $readers = IO::Select->new($listener, \*STDIN);
my ($input, $count, %socket, %number, %unsent, %ending) = ('', 0);

sub frame { print pack('N N/a', @_) }

sub drop {
    my $id = shift;
    my $closing = delete $socket{$id} or return;
    delete $unsent{$id};
    delete $ending{$id};
    $readers->remove($closing);
    delete $number{$closing};
    close $closing;
    frame($id, '');
}

print 'port ', $listener->sockport, "\n";
while (1) {
    my $writers = IO::Select->new(map { $socket{$_} } grep { length $unsent{$_} } keys %socket);
    my ($readable, $writable) = IO::Select->select($readers, $writers, undef);
    for my $handle (@{ $writable || [] }) {
        my $id = $number{$handle} or next;
        my $sent = syswrite $handle, $unsent{$id};
        substr($unsent{$id}, 0, $sent) = '' if $sent;
        drop($id) if defined $sent ? $ending{$id} && !length $unsent{$id} : !$!{EAGAIN};
    }
    for my $handle (@{ $readable || [] }) {
        if ($handle == $listener) {
            my $new = $listener->accept or next;
            $new->blocking(0);
            $socket{ $number{$new} = ++$count } = $new;
            $readers->add($new);
        } elsif ($handle == \*STDIN) {
            sysread STDIN, $input, 262144, length $input or exit;
            while (length $input >= 8) {
                my ($id, $size) = unpack 'N N', $input;
                last if length $input < 8 + $size;
                my $data = substr(substr($input, 0, 8 + $size, ''), 8);
                next unless $socket{$id};
                if ($size) { $unsent{$id} .= $data }
                elsif (length $unsent{$id}) { $ending{$id} = 1 }
                else { drop($id) }
            }
        } elsif (my $id = $number{$handle}) {
            my $got = sysread $handle, my $data, 65536;
            if ($got) { frame($id, $data) } elsif (defined $got || !$!{EAGAIN}) { drop($id) }
        }
    }
}
