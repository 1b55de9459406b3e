/* Runs pwsh.exe with the console as its standard handles, which Wine does not give a program on a pseudo-console. */
#include <stdio.h>
#include <wchar.h>
#include <windows.h>

static BOOL WINAPI stay(DWORD event) { return TRUE; }

static HANDLE console(const char *name) {
    SECURITY_ATTRIBUTES inherited = {sizeof inherited, NULL, TRUE};
    return CreateFileA(name, GENERIC_READ | GENERIC_WRITE, FILE_SHARE_READ | FILE_SHARE_WRITE, &inherited, OPEN_EXISTING, 0, NULL);
}

int main(void) {
    static wchar_t line[4096];
    STARTUPINFOW startup = {.cb = sizeof startup, .dwFlags = STARTF_USESTDHANDLES, .hStdInput = console("CONIN$")};
    PROCESS_INFORMATION process;
    DWORD status;
    startup.hStdOutput = startup.hStdError = console("CONOUT$");
    SetConsoleCtrlHandler(stay, TRUE);
    /* Longarm counts on having time to put its shell in a job before the shell starts anything. */
    Sleep(300);
    swprintf(line, 4096, L"pwsh.exe%ls", wcsstr(GetCommandLineW(), L" -NoLogo"));
    if (!CreateProcessW(NULL, line, NULL, NULL, TRUE, 0, NULL, NULL, &startup, &process)) return 127;
    WaitForSingleObject(process.hProcess, INFINITE);
    GetExitCodeProcess(process.hProcess, &status);
    return status;
}
