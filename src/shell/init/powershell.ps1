# PowerShell's side, for versions 5.1 and 7.
#
# The host asks PSConsoleHostReadLine for each command, and that waits on a pipe which only Longarm writes. So a command
# runs as if it had been typed, and input that it leaves unread cannot become one.

$global:__longarm = @{
    Folder = $env:LONGARM_SCRATCH; Nonce = $env:LONGARM_NONCE; IsBare = [bool]$env:LONGARM_BARE
    OnWindows = [Environment]::OSVersion.Platform -eq 'Win32NT'; Utf8 = [Text.UTF8Encoding]::new($false)
    Job = $null; Refused = $false; Marks = 0; Status = 0; Reading = $null; EarlierError = $null
    Shims = $env:LONGARM_SHIMS; Hooks = @(); Known = @{}; Automatic = @{}
}
Remove-Item Env:LONGARM_*

# On Windows, the file holds the pipe's name.
function global:__longarm_open([string]$name, [string]$direction) {
    $path = [IO.Path]::Combine($__longarm.Folder, $name)
    if ($__longarm.OnWindows) {
        $pipe = [IO.Pipes.NamedPipeClientStream]::new('.', [IO.File]::ReadAllText($path), $direction)
        $pipe.Connect()
    } else {
        $pipe = [IO.File]::Open($path, 'Open', @{ In = 'Read'; Out = 'Write' }[$direction], 'ReadWrite')
    }
    if ($direction -eq 'In') { [IO.StreamReader]::new($pipe, $__longarm.Utf8, $false) } else { $pipe }
}

# Sends one message, as mailbox.rs reads it.
function global:__longarm_post([IO.Stream]$pipe, [string[]]$fields) {
    $bytes = $__longarm.Utf8.GetBytes("`0longarm:begin`0$($fields -join "`0")`0longarm:end`0")
    $pipe.Write($bytes, 0, $bytes.Length)
    $pipe.Flush()
}

# Whether another shell can be given this value as it is. Large ones would slow each command.
function global:__longarm_is_simple($value, [int]$depth) {
    if ($null -eq $value -or $value -is [string] -or $value -is [decimal] -or $value -is [datetime]) { return $true }
    if ($value -isnot [array] -and $value -isnot [hashtable]) { return $value.GetType().IsPrimitive }
    if ($depth -ge 2 -or $value.psbase.Count -gt 1000) { return $false }
    if ($value -is [hashtable]) { $value = @($value.psbase.Keys) + @($value.psbase.Values) }
    foreach ($item in $value) {
        if ($item -isnot [string] -and -not (__longarm_is_simple $item ($depth + 1))) { return $false }
    }
    $true
}

# A name, then `s` and a string, `x` and a serialized value, or `?` for what cannot be passed on.
function global:__longarm_declare([string]$name, $value) {
    $name = [Uri]::EscapeDataString($name).Replace('%3A', ':')
    if ($value -is [string]) { return "$name s$([Convert]::ToBase64String($__longarm.Utf8.GetBytes($value)))" }
    if (-not (__longarm_is_simple $value 0)) { return "$name ?" }
    $text = [Management.Automation.PSSerializer]::Serialize($value, 3)
    "$name x$([Convert]::ToBase64String($__longarm.Utf8.GetBytes($text)))"
}

# The functions and aliases that no module brought, by their paths.
function global:__longarm_definitions {
    $found = @{}
    foreach ($item in Microsoft.PowerShell.Management\Get-ChildItem function:, alias:) {
        if (-not $item.ModuleName) { $found["$($item.CommandType):$($item.Name)"] = $item.Definition }
    }
    $found
}

# Tells Longarm the variables. The occasions are named in state.rs.
function global:__longarm_report([string]$occasion) {
    Set-StrictMode -Off
    $lines = @(
        foreach ($entry in [Environment]::GetEnvironmentVariables().GetEnumerator()) {
            $name = [Uri]::EscapeDataString($entry.Key)
            "env:$name s$([Convert]::ToBase64String($__longarm.Utf8.GetBytes($entry.Value)))"
        }
        foreach ($entry in Microsoft.PowerShell.Utility\Get-Variable -Scope Global) {
            if (-not $__longarm.Automatic.ContainsKey($entry.Name)) { __longarm_declare $entry.Name $entry.Value }
        }
    )
    $fields = @($occasion, ($lines -join "`n"))
    if ($occasion -eq 'last') {
        $fields += @(foreach ($entry in (__longarm_definitions).GetEnumerator()) {
                if ($__longarm.Known[$entry.Key] -cne $entry.Value) { __longarm_declare $entry.Key $entry.Value }
            })
    }
    __longarm_post $__longarm.State $fields
}

# Takes what Longarm gives this shell: lines from __longarm_declare, or a name alone to remove.
function global:__longarm_receive {
    while ($line = $__longarm.Inherited.ReadLine()) {
        $name, $data = $line.Split(' ')
        $name = [Uri]::UnescapeDataString($name)
        try {
            $value = if ($data) { $__longarm.Utf8.GetString([Convert]::FromBase64String($data.Substring(1))) }
            if ($data -clike 'x*') { $value = [Management.Automation.PSSerializer]::Deserialize($value) }
            if ($value -is [Collections.ArrayList]) { $value = $value.ToArray() }
            $drive, $item = $name -split ':', 2
            if ($drive -eq 'env' -and $data) { [Environment]::SetEnvironmentVariable($item, $value) }
            elseif ($drive -eq 'env') { [Environment]::SetEnvironmentVariable($item, [NullString]::Value) }
            elseif ($drive -eq 'function') { Set-Item -LiteralPath "function:global:$item" $value -ErrorAction Ignore }
            elseif ($drive -eq 'alias') { Set-Alias $item $value -Scope Global -Force -ErrorAction Ignore }
            elseif ($data) { Set-Variable $name $value -Scope Global -ErrorAction Ignore }
            else { Remove-Variable $name -Scope Global -ErrorAction Ignore }
        } catch { $global:Error.RemoveAt(0) }
    }
    __longarm_put_shims_first
    __longarm_report received
}

function global:__longarm_put_shims_first {
    if (-not $__longarm.Shims) { return }
    $separator = [IO.Path]::PathSeparator
    $env:PATH = (@($__longarm.Shims) + @("$env:PATH".Split($separator) -cne $__longarm.Shims)) -join $separator
}

# Runs what sets the environment for a folder. A move may have run such code too.
function global:__longarm_run_hooks([bool]$hasMoved) {
    if (-not $hasMoved -and -not $__longarm.Hooks) { return }
    foreach ($hook in $__longarm.Hooks) {
        try { & $hook *>$null } catch { $global:Error.RemoveAt(0) }
    }
    __longarm_put_shims_first
    __longarm_report hooks
}

function global:__longarm_due { "#$($__longarm.Nonce):$($__longarm.Marks)#" }

# ConPTY drops and reorders private sequences. There the markers go in a file, and a short text says when they are due.
# It also sends only a picture of the screen every few milliseconds, so the cursor stays behind that text.
function global:__longarm_mark([string[]]$markers) {
    if ($__longarm.OnWindows) {
        # Longarm holds the file open.
        $file = [IO.File]::Open([IO.Path]::Combine($__longarm.Folder, 'markers'), 'Append', 'Write', 'ReadWrite, Delete')
        $bytes = $__longarm.Utf8.GetBytes(($markers -join "`n") + "`n")
        try { $file.Write($bytes, 0, $bytes.Length) } finally { $file.Dispose() }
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
    # The command must end, whatever it did to the variables.
    try { __longarm_report end } catch { $global:Error.RemoveAt(0) }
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
        __longarm_post $__longarm.Patches (($lines -join "`n") + "`n")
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

# PowerShell's own variables, some of which appear only later.
foreach ($__longarm_name in @((Get-Variable -Scope Global).Name) + -split '_ args foreach input LASTEXITCODE Matches PSItem switch this') {
    $__longarm.Automatic[$__longarm_name] = $true
}
$__longarm.Aliases = @{}
foreach ($__longarm_name in -split 'cat cp curl diff echo find git grep ls mkdir mv ps rm rmdir sed sort') {
    $__longarm.Aliases[$__longarm_name] = (Get-Item "alias:$__longarm_name" -ErrorAction Ignore).Definition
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

& {
    Set-StrictMode -Off
    # A model expects the standard commands to work as their manuals say.
    foreach ($entry in $__longarm.Aliases.GetEnumerator()) {
        if ((Get-Item "alias:$($entry.Key)" -ErrorAction Ignore).Definition -eq $entry.Value) { continue }
        # An alias may be in this scope as well as in the global one.
        1, 2 | ForEach-Object { Remove-Item "alias:$($entry.Key)" -Force -ErrorAction Ignore }
        if ($entry.Value) { Set-Alias $entry.Key $entry.Value -Scope Global -Force -ErrorAction Ignore }
    }
    # The hooks of mise and fnm, and a prompt that sets variables and is no theme.
    $__longarm.Hooks = @('_mise_hook', 'Set-FnmOnLoad' | Where-Object { Test-Path "function:$_" })
    if ("$function:prompt" -match '\$env:\w+\s*\+?=' -and "$function:prompt" -notmatch 'starship|posh') {
        $__longarm.Hooks += $function:prompt
    }
}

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

# An order is the job, then the folder to move to first, if any. Two others concern the variables.
function global:PSConsoleHostReadLine {
    # A command may have replaced the prompt.
    __longarm_end $?
    Set-StrictMode -Off
    if (-not $__longarm.OnWindows) { __longarm_mark idle }
    while (($order = __longarm_next_order) -in 'receive', 'hand-over') {
        if ($order -eq 'receive') { __longarm_receive } else { __longarm_report last }
    }
    if ($null -eq $order) { [Environment]::Exit(129) }
    $__longarm.Job, $folder = $order.Split(' ')
    $function:global:prompt = $__longarm.Prompt
    $moveFaults = @()
    try {
        if ($folder) { Set-Location -LiteralPath ([Uri]::UnescapeDataString($folder)) -ErrorAction Stop *>$null }
        __longarm_run_hooks ([bool]$folder)
    } catch {
        $moveFaults += "$_"
    }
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
    $faults += $moveFaults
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
__longarm_put_shims_first
$__longarm.Orders = __longarm_open orders In
$__longarm.Answers = __longarm_open answer In
$__longarm.Inherited = __longarm_open inherited In
$__longarm.Patches = __longarm_open patch Out
$__longarm.State = __longarm_open state Out
$__longarm.Known = __longarm_definitions
$null = Register-EngineEvent PowerShell.Exiting -SupportEvent -Action {
    __longarm_report last
    __longarm_mark "folder;$([Uri]::EscapeDataString((__longarm_folder)))"
}
__longarm_report ready
__longarm_mark "ready;$($__longarm.Status)"
