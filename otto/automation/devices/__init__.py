"""Drivers for apps on Android, iOS, macOS and Windows. Each reads the app's accessibility tree."""
