// Waits for a line, and then becomes another program, with the VM's own options.
import 'dart:convert';
import 'dart:ffi';
import 'dart:io';

typedef Words = Pointer<Pointer<Uint8>>;

final libc = DynamicLibrary.process();
final calloc = libc
    .lookupFunction<
      Pointer<Uint8> Function(Size, Size),
      Pointer<Uint8> Function(int, int)
    >('calloc');
final execv = libc
    .lookupFunction<
      Int Function(Pointer<Uint8>, Words),
      int Function(Pointer<Uint8>, Words)
    >('execv');

void main(List<String> arguments) {
  stdout.writeln(pid);
  stdin.readLineSync();
  final command = [
    Platform.resolvedExecutable,
    ...Platform.executableArguments,
    ...arguments,
  ];
  final Words words = calloc(command.length + 1, sizeOf<Pointer>()).cast();
  for (final (index, word) in command.indexed) {
    final bytes = utf8.encode(word);
    words[index] = calloc(bytes.length + 1, 1);
    words[index].asTypedList(bytes.length).setAll(0, bytes);
  }
  exitCode = execv(words[0], words);
}
