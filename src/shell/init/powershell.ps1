# PowerShell's side, for versions 5.1 and 7.
#
# The host asks PSConsoleHostReadLine for each command, and that waits on a pipe which only Longarm writes. So a command
# runs as if it had been typed, and input that it leaves unread cannot become one.

$global:__longarm = @{
    Folder = $env:LONGARM_SCRATCH; Nonce = $env:LONGARM_NONCE; IsBare = [bool]$env:LONGARM_BARE
    OnWindows = [Environment]::OSVersion.Platform -eq 'Win32NT'; Utf8 = [Text.UTF8Encoding]::new($false)
    Job = $null; Refused = $false; Marks = 0; Status = 0; Reading = $null; EarlierError = $null
}
Remove-Item Env:LONGARM_*

# A mailbox may be a mount point, and Longarm holds it open, so it is written in place.
function global:__longarm_post([string]$name, [string]$text, [IO.FileMode]$mode = 'Truncate') {
    $file = [IO.File]::Open([IO.Path]::Combine($__longarm.Folder, $name), $mode, 'Write', 'ReadWrite, Delete')
    $bytes = $__longarm.Utf8.GetBytes($text)
    try { $file.Write($bytes, 0, $bytes.Length) } finally { $file.Dispose() }
}

# On Windows, the file holds the pipe's name.
function global:__longarm_open([string]$name) {
    $path = [IO.Path]::Combine($__longarm.Folder, $name)
    if ($__longarm.OnWindows) {
        $pipe = [IO.Pipes.NamedPipeClientStream]::new('.', [IO.File]::ReadAllText($path), 'In')
        $pipe.Connect()
    } else {
        $pipe = [IO.File]::Open($path, 'Open', 'Read', 'ReadWrite')
    }
    [IO.StreamReader]::new($pipe, $__longarm.Utf8, $false)
}

function global:__longarm_due { "#$($__longarm.Nonce):$($__longarm.Marks)#" }

# ConPTY drops and reorders private sequences. There the markers go in a file, and a short text says when they are due.
# It also sends only a picture of the screen every few milliseconds, so the cursor stays behind that text.
function global:__longarm_mark([string[]]$markers) {
    if ($__longarm.OnWindows) {
        __longarm_post markers (($markers -join "`n") + "`n") Append
        $__longarm.Marks += $markers.Count
        $start = if ([Console]::CursorLeft -gt 0) { "`r`n" } else { '' }
        [Console]::Write($start + (__longarm_due))
    } else {
        foreach ($marker in $markers) { [Console]::Write("$([char]27)]7717;$($__longarm.Nonce);$marker$([char]7)") }
    }
}

function global:__longarm_folder { $ExecutionContext.SessionState.Path.CurrentFileSystemLocation.ProviderPath }

# In 5.1, text on a native program's redirected stderr counts as an error, though the program succeeded.
function global:__longarm_only_stderr_failed {
    $found = $false
    foreach ($record in $global:Error) {
        if ([object]::ReferenceEquals($record, $__longarm.EarlierError)) { break }
        if ($record -isnot [Management.Automation.ErrorRecord]) { return $false }
        if ($record.FullyQualifiedErrorId -notlike 'NativeCommandError*') { return $false }
        $found = $true
    }
    $found
}

function global:__longarm_end([bool]$succeeded) {
    if ($null -eq $__longarm.Job) { return }
    $last = Microsoft.PowerShell.Core\Get-History -Count 1
    $status = if ($__longarm.Refused) { 1 }
    elseif ($last -and $last.ExecutionStatus -eq 'Stopped') { 130 }
    elseif ($succeeded) { 0 }
    elseif ($global:LASTEXITCODE -is [int] -and $global:LASTEXITCODE -ne 0) { $global:LASTEXITCODE }
    # With $ErrorActionPreference at Stop, that text did end the command.
    elseif ($last -and $last.ExecutionStatus -eq 'Completed' -and (__longarm_only_stderr_failed)) { 0 }
    else { 1 }
    $exports = foreach ($variable in [Environment]::GetEnvironmentVariables().GetEnumerator()) {
        [Convert]::ToBase64String($__longarm.Utf8.GetBytes("$($variable.Key)=$($variable.Value)"))
    }
    # On a full disk, the command must still end.
    try { __longarm_post exports (($exports -join "`n") + [char]0) } catch { $global:Error.RemoveAt(0) }
    $folder = __longarm_folder
    $markers = @("folder;$([Uri]::EscapeDataString($folder))")
    if (-not [IO.Directory]::Exists($folder)) { $markers += 'homeless' }
    __longarm_mark ($markers + "end;$($__longarm.Job);$status")
    $__longarm.Job = $null
}

# Hands the patch to Longarm, which gates and journals it like any other, and prints Longarm's answer.
function global:apply_patch {
    [CmdletBinding()]
    param([Parameter(ValueFromPipeline = $true)][AllowEmptyString()][string]$Patch)
    begin { $lines = [Collections.Generic.List[string]]::new() }
    process { $lines.Add($Patch) }
    end {
        __longarm_post patch (($lines -join "`n") + "`n")
        __longarm_mark "patch;$([Uri]::EscapeDataString((__longarm_folder)))"
        $answer = [Text.StringBuilder]::new()
        while (($next = $__longarm.Answers.Read()) -gt 0) { $null = $answer.Append([char]$next) }
        if ($__longarm.OnWindows) { [Console]::Write("`r$(' ' * (__longarm_due).Length)`r") }
        $text = $answer.ToString()
        if ($text.StartsWith('0')) { $text.Substring(1) } else {
            $PSCmdlet.WriteError([Management.Automation.ErrorRecord]::new([Exception]$text.Substring(1), 'apply_patch', 'InvalidData', $null))
        }
    }
}

# The default of 5.1 refuses every script, and npm is one. A policy that anybody chose stays.
if ($__longarm.OnWindows -and (Get-ExecutionPolicy) -eq 'Restricted') {
    if (-not (Get-ExecutionPolicy -List | Where-Object { $_.ExecutionPolicy -ne 'Undefined' })) {
        Set-ExecutionPolicy RemoteSigned -Scope Process -Force
    }
}
# On macOS a login shell does this, and Homebrew relies on it.
if ([IO.File]::Exists('/usr/libexec/path_helper')) {
    $__longarm_path = (/usr/libexec/path_helper -s | Select-Object -First 1) -replace '^PATH="|";.*$'
    $env:PATH = ("${env:PATH}:$__longarm_path".Split(':') | Select-Object -Unique) -join ':'
}

# The owner's profiles are read at top level, so that what they define is global.
if (-not $__longarm.IsBare) {
    foreach ($__longarm_file in $PROFILE.AllUsersAllHosts, $PROFILE.AllUsersCurrentHost, $PROFILE.CurrentUserAllHosts, $PROFILE.CurrentUserCurrentHost) {
        try {
            if ([IO.File]::Exists($__longarm_file)) { . $__longarm_file >$null }
        } catch {
            $__longarm.Status = 1
            [Console]::WriteLine("$_")
        }
    }
}
Remove-Module PSReadLine -Force -ErrorAction Ignore

$__longarm.Prompt = { __longarm_end $?; ' ' }

function global:__longarm_next_order {
    if (-not $__longarm.OnWindows) { return $__longarm.Orders.ReadLine() }
    # The read is kept, since Ctrl-C may cut the wait for it short.
    if ($null -eq $__longarm.Reading) { $__longarm.Reading = $__longarm.Orders.ReadLineAsync() }
    # A program in the background may have drawn over the last marker before ConPTY sent it.
    if (-not $__longarm.Reading.Wait(1000)) { [Console]::Write("`r" + (__longarm_due)) }
    $__longarm.Reading.Wait()
    $__longarm.Reading.Result
    $__longarm.Reading = $null
}

# An order is the job, then the folder to move to first, if any.
function global:PSConsoleHostReadLine {
    # A command may have replaced the prompt.
    __longarm_end $?
    Set-StrictMode -Off
    if (-not $__longarm.OnWindows) { __longarm_mark idle }
    $order = __longarm_next_order
    if ($null -eq $order) { [Environment]::Exit(129) }
    $__longarm.Job, $folder = $order.Split(' ')
    $function:global:prompt = $__longarm.Prompt
    $global:LASTEXITCODE = 0
    $command = [IO.File]::ReadAllText([IO.Path]::Combine($__longarm.Folder, 'command'))
    if ($__longarm.OnWindows) {
        $Host.UI.RawUI.FlushInputBuffer()
        # ConPTY addresses its own screen, so each command starts on an empty one.
        [Console]::Clear()
    } else {
        while ([Console]::KeyAvailable) { $null = [Console]::ReadKey($true) }
        __longarm_mark "begin;$($__longarm.Job)"
    }
    # The host would wait for the rest of an unfinished command.
    $faults = $null
    $tree = [Management.Automation.Language.Parser]::ParseInput($command, [ref]$null, [ref]$faults)
    $faults = @(foreach ($fault in $faults) { "ParserError, line $($fault.Extent.StartLineNumber): $($fault.Message)" })
    try {
        if ($folder) { Set-Location -LiteralPath ([Uri]::UnescapeDataString($folder)) -ErrorAction Stop }
    } catch {
        $faults += "$_"
    }
    foreach ($fault in $faults) { [Console]::WriteLine($fault) }
    $__longarm.Refused = $faults.Count -gt 0
    $__longarm.EarlierError = if ($global:Error.Count -gt 0) { $global:Error[0] }
    # Comments and definitions leave $? as the last command left it.
    $acts = $tree.EndBlock.Statements | Where-Object { $_.GetType().Name -notlike '*DefinitionAst' }
    if ($__longarm.Refused) { '$null = 0' } elseif ($acts) { $command } else { "$command`n`$null = 0" }
}

$function:global:prompt = $__longarm.Prompt
$global:ProgressPreference = 'SilentlyContinue'
$global:OutputEncoding = $__longarm.Utf8
if ($__longarm.OnWindows) {
    [Console]::InputEncoding = [Console]::OutputEncoding = $__longarm.Utf8
}
if ($PSVersionTable.PSVersion.Major -lt 6) {
    # Otherwise files are read in the ANSI code page, and `>` writes UTF-16.
    $global:PSDefaultParameterValues['*:Encoding'] = 'utf8'
}
$env:GIT_PAGER = $env:GH_PAGER = 'cat'
$env:GIT_MERGE_AUTOEDIT = 'no'
$env:GIT_EDITOR = "sh '$([IO.Path]::Combine($__longarm.Folder, 'git-editor').Replace("'", "'\''"))'"
if (-not $__longarm.OnWindows) {
    $env:PAGER = $env:MANPAGER = 'cat'
    $env:EDITOR = $env:VISUAL = 'vi'
}
foreach ($__longarm_line in [IO.File]::ReadAllLines([IO.Path]::Combine($__longarm.Folder, 'inherited'))) {
    $__longarm_pair = $__longarm.Utf8.GetString([Convert]::FromBase64String($__longarm_line)) -split '=', 2
    if ($__longarm_pair[0] -notin '', 'GIT_EDITOR') { [Environment]::SetEnvironmentVariable($__longarm_pair[0], $__longarm_pair[1]) }
}
$__longarm.Orders = __longarm_open orders
$__longarm.Answers = __longarm_open answer
__longarm_mark "ready;$($__longarm.Status)"
