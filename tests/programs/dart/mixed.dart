// Spends time in each kind of Dart frame: as many CPU milliseconds as the argument says.
import 'dart:ffi';
import 'dart:io';
import 'dart:isolate';

typedef Compare = Int Function(Pointer<Int32>, Pointer<Int32>);
typedef Callback = Pointer<NativeFunction<Compare>>;

final libc = DynamicLibrary.process();
final calloc = libc
    .lookupFunction<
      Pointer<Int32> Function(Size, Size),
      Pointer<Int32> Function(int, int)
    >('calloc');
final qsort = libc
    .lookupFunction<
      Void Function(Pointer<Int32>, Size, Size, Callback),
      void Function(Pointer<Int32>, int, int, Callback)
    >('qsort');
final clockGettime = libc
    .lookupFunction<
      Int Function(Int, Pointer<Int64>),
      int Function(int, Pointer<Int64>)
    >('clock_gettime');
final timespec = calloc(2, 8).cast<Int64>();

int threadMs() {
  const clockThreadCputimeId = 3;
  clockGettime(clockThreadCputimeId, timespec);
  return timespec[0] * 1000 + timespec[1] ~/ 1000000;
}

/// It calls nothing and has no loop, so it gets no frame.
@pragma('vm:never-inline')
int scramble(int x) {
  x = (x ^ (x >> 13)) * 0x5bd1e995;
  x = (x ^ (x >> 11)) * 0x5bd1e995;
  x = (x ^ (x >> 17)) * 0x5bd1e995;
  x = (x ^ (x >> 7)) * 0x5bd1e995;
  return x & 0xffffff;
}

@pragma('vm:never-inline')
int fibonacci(int n) => n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);

@pragma('vm:never-inline')
int compare(Pointer<Int32> a, Pointer<Int32> b) =>
    a.value - b.value + fibonacci(6) - 8;

class Server {
  static const count = 20000;
  final numbers = calloc(count, 4);
  int total = 0;

  @pragma('vm:never-inline')
  void handle() {
    total += fibonacci(30); // line: handle
  }

  @pragma('vm:never-inline')
  void _hash() {
    for (var i = 0; i < 2000000; i++) {
      total = scramble(total + i);
    }
  }

  @pragma('vm:never-inline')
  void sort() {
    for (var i = 0; i < count; i++) {
      numbers[i] = (i * 7919) % count;
    }
    qsort(numbers, count, 4, Pointer.fromFunction<Compare>(compare, 0));
  }
}

@pragma('vm:never-inline')
int inIsolate(int ms) {
  var sum = 0;
  for (final end = threadMs() + ms; threadMs() < end;) {
    sum += fibonacci(30);
  }
  return sum;
}

@pragma('vm:never-inline')
void serve(int ms) {
  final server = Server();
  for (final end = threadMs() + ms; threadMs() < end;) {
    server.handle();
  }
  for (final end = threadMs() + ms; threadMs() < end;) {
    server._hash();
  }
  for (final end = threadMs() + ms; threadMs() < end;) {
    server.sort();
  }
}

Future<void> main(List<String> arguments) async {
  stdout.writeln(pid);
  final ms = int.parse(arguments[0]);
  serve(ms);
  await Isolate.run(() => inIsolate(ms));
}
