// Runs a program as package:test runs a suite: compiled by another process, in an isolate of its own.
import 'dart:io';
import 'dart:isolate';

Future<void> main(List<String> arguments) async {
  final kernel = File('suite.dill').absolute;
  Process.runSync(Platform.resolvedExecutable, [
    '--suppress-analytics',
    'compile',
    'kernel',
    '--no-link-platform',
    '--output=${kernel.path}',
    arguments.first,
  ]);
  final end = ReceivePort();
  await Isolate.spawnUri(
    kernel.uri,
    arguments.sublist(1),
    null,
    onExit: end.sendPort,
  );
  await end.first;
}
